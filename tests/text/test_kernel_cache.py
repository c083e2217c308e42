import numpy as np

from commonpile.text.kernel_cache import cached_njit


def doubled(values):
    return values * 2


def test_a_kernel_is_loaded_from_disk_once_it_has_been_compiled():
    cached_njit()(doubled)(np.arange(3))
    again = cached_njit()(doubled)
    assert again(np.arange(3)).tolist() == [0, 2, 4]
    assert (len(again.stats.cache_hits), len(again.stats.cache_misses)) == (1, 0)

from typing import NamedTuple

from commonpile.text.kernel_cache import cached_njit


class Pair(NamedTuple):
    first: int
    second: int


def doubled_first(pair):
    return pair[0] * 2


def test_a_kernel_is_loaded_from_disk_once_it_has_been_compiled():
    cached_njit()(doubled_first)((1, 2))
    again = cached_njit()(doubled_first)
    assert again((3, 4)) == 6
    assert (len(again.stats.cache_hits), len(again.stats.cache_misses)) == (1, 0)


def test_a_cache_that_names_a_type_since_moved_is_made_again(monkeypatch):
    assert cached_njit()(doubled_first)(Pair(1, 2)) == 2
    monkeypatch.delitem(globals(), "Pair")
    assert cached_njit()(doubled_first)((3, 4)) == 6

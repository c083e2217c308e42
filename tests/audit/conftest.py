import pytest

from tests.audit.pages import site, trained  # noqa: F401


@pytest.fixture
def load_dataset(monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)

    def load(path, *name, **options):
        cache = str(tmp_path / "datasets")
        return datasets.load_dataset(str(path), *name, split="train", cache_dir=cache, **options)

    return load

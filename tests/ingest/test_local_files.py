import os

import pytest

from commonpile.errors import CommonpileError
from commonpile.sources.local_files import files_at


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "[work] é" / "dumps"
    for name in ("a.jsonl", "sub/b.jsonl", ".hidden", "__MACOSX/._a.jsonl"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_a_folder_and_a_glob_give_the_same_names(folder):
    for path in (folder, f"{folder}/", folder / "**" / "*.jsonl"):
        assert list(files_at(str(path))) == ["dumps/a.jsonl", "dumps/sub/b.jsonl"]


def test_a_circle_of_links_is_followed_once(folder):
    (folder / "sub" / "up").symlink_to(folder)
    assert len(files_at(str(folder))) == 2


def test_a_name_that_is_not_text_is_shown(folder):
    (folder / os.fsdecode(b"caf\xe9.txt")).touch()
    with pytest.raises(CommonpileError, match=r"caf\\xe9.txt' is not UTF-8"):
        files_at(str(folder))

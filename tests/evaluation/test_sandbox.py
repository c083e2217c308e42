import psutil
import pytest

from commonpile.errors import CommonpileError
from commonpile.evaluation.sandbox import Sandbox
from tests.loopback import Loopback


@pytest.fixture(scope="module")
def sandbox():
    sandbox = Sandbox(seconds=1, memory_mb=256)
    try:
        sandbox.require_isolation()
    except CommonpileError as error:
        pytest.skip(str(error))
    return sandbox


@pytest.mark.parametrize(
    ("program", "passes"),
    [
        ("import re, heapq\nopen('note', 'w').write('é')\nprint('x' * 10**6)", True),
        ("if __name__ == '__main__':\n    input()", True),
        ("assert 1 == 2", False),
        ("import sys\nsys.exit(0)\nassert False", False),
        ("while True: pass", False),
        ("import time\ntime.sleep(60)", False),
        ("data = bytearray(300 << 20)", False),
    ],
)
def test_only_a_program_that_ends_within_its_limits_passes(sandbox, program, passes):
    assert sandbox.passes(program) == passes


def test_there_is_no_network(sandbox):
    with Loopback() as server:
        connect = f"socket.socket().connect_ex(('127.0.0.1', {server.port}))"
        assert sandbox.passes(f"import errno, socket\nassert {connect} == errno.ENETUNREACH")


def test_the_users_files_and_keys_are_out_of_reach(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "dummy")
    (tmp_path / "mine").write_text("text")
    assert sandbox.passes(
        "import os\n"
        f"assert not os.path.exists({str(tmp_path / 'mine')!r})\n"
        "assert 'HF_TOKEN' not in os.environ\n"
        "assert os.statvfs(os.__file__).f_flag & os.statvfs('/usr').f_flag & os.ST_RDONLY"
    )


def test_no_child_outlives_the_program(sandbox):
    assert sandbox.passes("import subprocess\nsubprocess.Popen(['/bin/sleep', '7.0123'])")
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if "7.0123" in (p.info["cmdline"] or ())
    ]


def test_nothing_runs_without_isolation(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CommonpileError, match="cannot be isolated"):
        Sandbox(1, 256).require_isolation()

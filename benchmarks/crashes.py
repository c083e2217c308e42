"""Hurts a run once in every step of the graph, and checks what each failure leaves behind.

    python -m benchmarks.crashes kill|ctrl-c|full-disk SEED...

It needs Linux's `unshare`, for a small disk of its own and to see only its own processes.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from commonpile.cli.main import main
from commonpile.store.store import Store
from tests.pipeline import kept_texts, ledger_rows, write_documents
from tests.reliability import killer
from tests.reliability.test_crashes import WHOLE_GRAPH, versions, weights, write_source

MORE_STEPS = '\n[dedup.minhash]\nenabled = true\n[benchmarks.quiz]\npath = "quiz.jsonl"\n'
MESSAGES = {"kill": "", "ctrl-c": "interrupted", "full-disk": "room"}


def hurt(fault: str, disk: Path, choose: random.Random) -> None:
    if fault == "full-disk":
        with (disk / "filler").open("wb") as filler:
            size = shutil.disk_usage(disk).free - choose.choice([0, 0, 4096, 20_000])
            os.posix_fallocate(filler.fileno(), 0, size)
    else:
        os.kill(os.getpid(), signal.SIGKILL if fault == "kill" else signal.SIGINT)


def sweep(fault: str, seed: str, folder: Path, writes: Counter[str]) -> bool:
    choose, disk, log = random.Random(seed), folder / "disk", folder / "log"
    points = {step: choose.randint(1, count) for step, count in writes.items()}
    store, hit, sound = disk / seed, folder / "hit", True
    while True:
        hit.write_text("")
        is_due = killer.dying_at(points, hit)

        def watch(step: str, is_due=is_due) -> None:
            if not hit.read_text() and is_due(step):
                hurt(fault, disk, choose)

        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        status = killer.run(folder / "recipe.toml", store, watch)
        (disk / "filler").unlink(missing_ok=True)
        if not (step := hit.read_text().strip()):
            break
        said, point = log.read_text(), points.pop(step)
        problems = {
            "no clear message": status and (MESSAGES[fault] not in said or 'File "' in said),
            "was ignored": not status and fault != "full-disk",
            "a stray process": has_strays(),
            "verify fails": verify(store),
        }
        for problem in filter(problems.get, problems):
            print(f"{step}, write {point}: {problem}\n{said[-2500:]}", flush=True)
            sound = False
    stores = Store.open(folder / "unbroken"), Store.open(store)
    if status:
        print(f"The last run failed:\n{log.read_text()}")
        return False
    views = versions, ledger_rows, kept_texts, weights
    differing = [view.__name__ for view in views if view(stores[0]) != view(stores[1])]
    print(f"{fault}, seed {seed}: hit {len(writes) - len(points)} of {len(writes)} steps", *points)
    print("Unlike the unbroken run:", *differing or ["nothing"], flush=True)
    return sound and not differing


def has_strays() -> bool:
    for _ in range(100):
        others = [each for each in psutil.process_iter(["status"]) if each.pid > os.getpid()]
        if all(each.info["status"] == psutil.STATUS_ZOMBIE for each in others):
            return False
        time.sleep(0.1)
    return True


def verify(store: Path) -> int:
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    sys.argv, sys.stdout = ["commonpile", "verify", "--store", str(store)], sys.stderr
    sys.exit(main())


def in_namespaces(fault: str, seeds: list[str], folder: Path) -> bool:
    (folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "none", folder / "disk"], check=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    write_source(folder, WHOLE_GRAPH + MORE_STEPS)
    write_documents(folder / "quiz.jsonl", [{"question": "word " * 30}])
    writes = killer.count_writes(folder / "recipe.toml", folder)
    # A fork must not inherit Polars' threads, which comparing the stores starts.
    statuses = []
    for seed in seeds:
        if not (child := os.fork()):
            sys.exit(not sweep(fault, seed, folder, writes))
        statuses.append(os.waitpid(child, 0)[1])
    return not any(statuses)


if __name__ == "__main__":
    if os.getpid() == 1:
        sys.exit(not in_namespaces(sys.argv[1], sys.argv[2:-1], Path(sys.argv[-1])))
    if len(sys.argv) < 3 or sys.argv[1] not in MESSAGES:
        sys.exit(__doc__)
    unshare = "unshare --map-root-user --mount --pid --fork --kill-child --mount-proc".split()
    with tempfile.TemporaryDirectory() as work:
        sys.exit(subprocess.run([*unshare, sys.executable, *sys.orig_argv[1:], work]).returncode)

"""Runs a cluster check's parts in turn, on services of its own."""

import os
import tempfile
import time
from pathlib import Path

from tests.cluster.services import ISOLATED, Services, isolate


def run_parts(make_check, *parts):
    isolate()
    start = time.monotonic()
    print("Network and folders:", "isolated" if ISOLATED in os.environ else "this machine's")
    # Ray's sockets lie in here, and their paths must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as work, Services(Path(work)) as services:
        os.environ["COMMONPILE_CACHE"] = f"{work}/cache"
        try:
            check = make_check(services)
            for part in parts:
                part(check)
                name = part.__name__.replace("_", " ")
                print(f"{time.monotonic() - start:4.0f} s  ok: {name}", flush=True)
        except Exception:
            for log in sorted(Path(work).glob("*.log")):
                print(f"--- {log.name}\n{services.log(log.stem)[-2500:]}", flush=True)
            raise

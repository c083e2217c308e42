"""Times `run --until tokens` on the local engine with a folder, and on Ray with S3.

    python -m benchmarks.cluster_speed RECIPE

SeaweedFS and Ray share the machine's cores with the run, and are started before the clock.
"""

import argparse
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.measure import measure
from commonpile.engine.local import usable_cores
from commonpile.store.lineage import current_manifests
from commonpile.store.store import Store
from commonpile.store.tables import get_table
from tests.cluster.services import BUCKET, Services, isolate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--runs", type=int, default=2, help="The first also prepares the models.")
    options = parser.parse_args()
    isolate()
    with tempfile.TemporaryDirectory(dir="/tmp") as work, Services(Path(work)) as services:
        run = ("run", options.recipe, "--until", "tokens", "--store")
        local = min(
            (measure(*run, f"{work}/store{number}") for number in range(options.runs)),
            key=lambda measured: measured.seconds,
        )
        folder = Store.open(f"{work}/store0")
        megabytes = text_bytes(folder) / 1e6
        print(f"{megabytes:,.0f} MB of text, {usable_cores()} cores, best of {options.runs}")
        print(f"local: {megabytes / local.seconds:.1f} MB/s, {local.cpu_seconds:.1f} s of CPU")
        print(f"  seconds: {listed(local.phases)}", flush=True)

        services.start_s3()
        variables, trials = services.start_ray([usable_cores()]), []
        for number in range(options.runs):
            url, before = f"s3://{BUCKET}/store{number}", services.requests()
            with cpu_by_program() as cpu:
                measured = measure(*run, url, **variables)
            trials.append((measured, cpu, services.requests() - before))
            if digests(Store.open(url)) != digests(folder):
                raise SystemExit("The two engines built different corpora.")
        ray, cpu, requests = min(trials, key=lambda trial: trial[0].seconds)
        print(f"Ray and S3: {megabytes / ray.seconds:.1f} MB/s, {cpu.total():.1f} s of CPU")
        print(f"  seconds: {listed(ray.phases)}\n  CPU seconds: {listed(cpu)}")
        print(f"Ray and S3 reach {local.seconds / ray.seconds:.0%} of the local speed.")
        stored = sum(entry.size for entry in folder.records("objects")) / 1e6
        print(f"{requests:,.0f} S3 requests, {1000 * requests / megabytes:,.0f} for each GB")
        print(f"{stored / megabytes:.2f} bytes stored for each byte of text")


@contextmanager
def cpu_by_program() -> Iterator[Counter[str]]:
    """Sampled twice a second, as Ray's workers end without a parent that would count them."""

    def sample() -> dict[int, float]:
        found = {}
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                found[process.pid] = sum(process.cpu_times()[:2])
                names[process.pid] = process.name().partition("::")[0]
        return found

    def follow() -> None:
        while not ended.wait(0.5):
            latest.update(sample())

    names: dict[int, str] = {}
    first, latest, ended, totals = sample(), {}, threading.Event(), Counter[str]()
    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    yield totals
    ended.set()
    follower.join()
    for process, seconds in latest.items():
        totals[names.get(process, "other")] += seconds - first.get(process, 0)


def text_bytes(store: Store) -> int:
    filtered = [m for m in current_manifests(store) if m.asset.endswith("/filtered")]
    ledgers = (get_table(store, store.content(m)["ledger"], ["raw_bytes"]) for m in filtered)
    return sum(int(ledger["raw_bytes"].cast(int).sum()) for ledger in ledgers)


def digests(store: Store) -> dict[str, str]:
    return {manifest.asset: manifest.digest for manifest in current_manifests(store)}


def listed(seconds: Counter[str]) -> str:
    return ", ".join(f"{name} {value:.1f}" for name, value in seconds.items() if value >= 0.05)


if __name__ == "__main__":
    main()

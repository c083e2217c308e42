"""Which trained tokenizers and models read a document, and when."""

import json
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from commonpile.store.lineage import trained_manifests
from commonpile.store.manifest import Json
from commonpile.store.store import Store
from commonpile.store.tables import get_table
from commonpile.training.reading import frozen_document, steps_that_read


@dataclass(frozen=True)
class Readers:
    store: Store

    @cached_property
    def runs(self) -> dict[str, Json]:
        """Each run's content. One that has been replaced is named `<asset>@<version>`."""
        runs = {}
        for manifest in sorted(trained_manifests(self.store), key=lambda manifest: manifest.asset):
            current = self.store.manifest(manifest.asset)
            replaced = current is None or current.version != manifest.version
            name = f"{manifest.asset}@{manifest.version[:12]}" if replaced else manifest.asset
            runs[name] = self.store.content(manifest)
        return runs

    def of(self, source: str, id: str, text_digest: bytes | None = None) -> list[Json]:
        """`run`, `steps`, and whether the run read the text that `text_digest` stands for."""
        seen = []
        for name, content in self.runs.items():
            steps, document = [], None
            if "sample" in content:
                sample = get_table(self.store, content["sample"]).filter(source=source, id=id)
                document = sample.row(0, named=True) if sample.height else None
            elif "reading" in content and (
                steps := steps_that_read(self.store, content["reading"], source, id)
            ):
                document = frozen_document(self.store, content["reading"], source, id)
            if document:
                same = document["text_digest"] == text_digest
                seen.append(
                    {"run": name, "steps": [list(span) for span in steps], "same_text": same}
                )
        return seen

    def could_read(self, documents: pl.DataFrame) -> list[str]:
        """The runs, unfinished ones too, whose data includes any of these (source, id)."""
        readings = {name: run["reading"] for name, run in self.runs.items() if "reading" in run}
        for job in self.store.local_folder("runs").glob("*/job.json"):
            saved = json.loads(job.read_text())
            readings[f"{saved['name']} (unfinished)"] = saved["reading"]
        return [
            name
            for name, reading in readings.items()
            if any(frozen_document(self.store, reading, *row) for row in documents.iter_rows())
        ]

    def first_steps(self, documents: pl.DataFrame) -> dict[str, int]:
        """For each run that read any of these (source, id), the first step that did; else 0."""
        first: dict[str, int] = {}
        for source, id in documents.select("source", "id").iter_rows():
            for seen in self.of(source, id):
                step = seen["steps"][0][0] if seen["steps"] else 0
                first[seen["run"]] = min(step, first.get(seen["run"], step))
        return first

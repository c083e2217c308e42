"""Training runs as cached results in the store."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.errors import CommonpileError
from commonpile.files.atomic import replacing
from commonpile.files.locations import as_json
from commonpile.recipe.training import RunSettings, TrainingSettings
from commonpile.store.manifest import Json, Result
from commonpile.store.mirror import mirrored
from commonpile.store.store import Store
from commonpile.training.folders import link, opened
from commonpile.training.index import freeze
from commonpile.training.job import Job, Outcome, RunFolder
from commonpile.training.launch import launch
from commonpile.training.loader import TokenFiles, Vocabulary
from commonpile.training.order import apportion
from commonpile.training.pretrained import (
    checkpoint_folder,
    checkpoint_version,
    require_same_tokenizer,
)
from commonpile.training.reading import FrozenSource, Reading
from commonpile.training.results import store_run, summary_of
from commonpile.training.schedule import evenly_spaced, shortened

VERSION = 1

Shares = Mapping[str, float]


class Input(NamedTuple):
    """An earlier asset, as far as a run needs it."""

    version: str
    content: Json

    @classmethod
    def of(cls, build: Build, asset: str) -> "Input":
        return cls(build.parents[asset].version, build.input(asset))


@dataclass(frozen=True)
class Trainer:
    """Trains on one tokenizer's tokens. A run is keyed by its settings and its data's versions."""

    store: Store
    tokenizer: Input
    tokens: Mapping[str, Input]
    before_training: Callable[[], None] = lambda: None
    """May refuse. It is not asked about a run that is already in the store."""

    @classmethod
    def of(
        cls, build: Build, tokenizer: str, tokens: Mapping[str, str], gate: Callable[[int], None]
    ) -> Self:
        """From the parent assets named. `gate` is given the size of the vocabulary."""
        vocabulary = Input.of(build, tokenizer)
        sources = {source: Input.of(build, asset) for source, asset in tokens.items()}
        return cls(build.store, vocabulary, sources, lambda: gate(vocabulary.content["vocab_size"]))

    def pretrain(
        self,
        name: str,
        run: RunSettings,
        stages: Sequence[tuple[float, Shares]],
        *,
        max_repeats: float | None = None,
        keep_state: bool = False,
    ) -> Result:
        """`stages` are relative lengths with their shares of bytes.

        The run is shortened, if need be, to read no source more than `max_repeats` times.
        """
        sources = _used(shares for _, shares in stages)
        pretrained = run.model.pretrained
        start = checkpoint_version(pretrained) if pretrained else None
        settings = as_json(run.outcome, location=lambda _: "")
        key = self._key(sources, settings, start, as_json(stages), max_repeats, keep_state)

        def job(folder: Path) -> Job:
            if pretrained:
                with opened(self.store, self.tokenizer.content["files"]) as tokenizer:
                    require_same_tokenizer(pretrained, tokenizer)
            frozen, files = self._freeze(sources, folder)
            reading = Reading(
                seed=run.seed, context=run.model.context, batch_size=run.batch_size, sources=frozen
            )
            fitted = (
                shortened(run, reading.steps_within(max_repeats, stages)) if max_repeats else run
            )
            lengths = {str(index): length for index, (length, _) in enumerate(stages)}
            for index, steps in apportion(lengths, fitted.steps).items():
                reading = reading.then(steps, stages[int(index)][1])
            kept = evenly_spaced(1, fitted.steps, run.checkpoints)
            return self._job(name, key, fitted, reading, files, kept, keep_state=keep_state)

        return self._cached(key, job)

    def cool_down(self, name: str, run: TrainingSettings, shares: Shares, after: Input) -> Result:
        """Continues the run `after`, and is shortened in the same measure."""
        if not run.cooldown_steps:
            files = after.content["files"]
            content = {"files": files, "checkpoints": {str(after.content["steps"]): files}}
            return Result(after.version, content, {"steps": 0})
        if after.content["tokenizer"] != self.tokenizer.version:
            raise CommonpileError(f"{name}: the tokenizer has changed. Materialise pretrain first.")
        sources = _used([shares])
        key = self._key(
            sources, after.version, shares, run.cooldown_steps, run.averaged_checkpoints
        )

        def job(folder: Path) -> Job:
            frozen, files = self._freeze(sources, folder)
            earlier = Reading.model_validate(after.content["reading"])
            earlier.sources.update(frozen)
            steps = max(1, run.cooldown_steps * earlier.last_step // run.steps)
            reading = earlier.then(steps, shares)
            reading.phases = reading.phases[-1:]
            kept = evenly_spaced(reading.first_step, reading.last_step, run.averaged_checkpoints)
            fitted = shortened(run, earlier.last_step)
            state = link(self.store, after.content["state"], folder / "start")
            return self._job(
                name, key, fitted, reading, files, kept, cooldown_steps=steps, state=state
            )

        return self._cached(key, job)

    def _key(self, sources: Sequence[str], *settings: object) -> str:
        versions = {source: self.tokens[source].version for source in sources}
        return digest("training", VERSION, self.tokenizer.version, versions, *settings)

    def _freeze(
        self, sources: Sequence[str], folder: Path
    ) -> tuple[dict[str, FrozenSource], dict[str, TokenFiles]]:
        vocabulary = Vocabulary.model_validate(self.tokenizer.content)
        frozen, files = {}, {}
        for source in sources:
            tokens, tables = self.tokens[source].content, folder / "tables" / source
            frozen[source], files[source] = freeze(self.store, tokens, vocabulary, tables)
            if not frozen[source].documents:
                raise CommonpileError(
                    f"The mixture reads {source}, whose tokens hold no training documents. "
                    "Bring both up to date with `commonpile run`."
                )
        return frozen, files

    def _job(
        self,
        name: str,
        key: str,
        run: RunSettings,
        reading: Reading,
        files: dict[str, TokenFiles],
        kept: list[int],
        **more: object,
    ) -> Job:
        return Job(
            name=name,
            run=run,
            vocabulary=Vocabulary.model_validate(self.tokenizer.content),
            reading=reading,
            files=files,
            pretrained=checkpoint_folder(run.model.pretrained) if run.model.pretrained else None,
            keep_weights_at=kept,
            logs=self.store.local_folder("tensorboard") / f"{name}-{key[:8]}",
            **more,
        )

    def _cached(self, key: str, make_job: Callable[[Path], Job]) -> Result:
        notes: Json = {}
        folder = RunFolder(self.store.local_folder("runs") / key)

        def train() -> Json:
            self.before_training()
            job = make_job(folder.path)
            if not folder.outcome.exists():
                with replacing(folder.job) as partial:
                    partial.write_text(job.model_dump_json())
                with mirrored(self.store, f"runs/{key}", ("state-*", "weights-*")):
                    launch(job.name, folder, job.run)
            outcome = Outcome.model_validate_json(folder.outcome.read_bytes())
            speeds = outcome.model_dump(include={"tokens_per_second", "mfu"}, exclude_none=True)
            notes.update(speeds, tensorboard=str(job.logs))
            content = store_run(self.store, job, folder, self.tokenizer.content["files"])
            content["tokenizer"] = self.tokenizer.version
            return {"content": content, "summary": summary_of(job, outcome)}

        receipt = self.store.cached(key, train)
        self.store.backend.delete_all(f"runs/{key}")
        return Result(key, receipt["content"], receipt["summary"], notes)


def _used(mixtures: Iterable[Shares]) -> list[str]:
    return sorted({source for shares in mixtures for source, share in shares.items() if share})

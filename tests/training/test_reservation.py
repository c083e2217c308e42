"""What a run asks of a cluster. `tests/cluster/training_check.py` trains on a real one."""

import threading
from dataclasses import replace

import pytest

from commonpile.assets import side_by_side
from commonpile.assets.execution import execute
from commonpile.assets.step import Step
from commonpile.engine.build import Build
from commonpile.errors import CommonpileError
from commonpile.recipe.loading import load_recipe
from commonpile.recipe.training import Hardware
from commonpile.store.manifest import Result
from commonpile.training.reservation import Shape, shape_of

HEAD, SMALL, LARGE = {"CPU": 16}, {"CPU": 8, "GPU": 1}, {"CPU": 96, "GPU": 8}


@pytest.mark.parametrize(
    ("preset", "table", "hardware", "cluster", "shape"),
    [
        ("common-pile", "probes", {}, [HEAD, *[LARGE] * 4], Shape(1, 8, 1, 12)),
        ("common-pile", "probes", {"devices": 1}, [SMALL, LARGE], Shape(1, 1, 1, 12)),
        ("common-pile", "training", {}, [HEAD, SMALL, *[LARGE] * 4], Shape(4, 8, 1, 12)),
        ("common-pile", "training", {}, [LARGE] * 100, Shape(32, 8, 1, 12)),
        ("common-pile", "training", {"nodes": 2}, [LARGE] * 4, Shape(2, 8, 1, 12)),
        ("demo", "training", {}, [LARGE] * 4, Shape(1, 1, 1, 12)),
        ("demo", "probes", {}, [HEAD] * 2, Shape(1, 1, 0, 1)),
        ("demo", "training", {}, [{}, HEAD, HEAD], Shape(1, 1, 0, 16)),
        ("demo", "training", {"nodes": 2, "devices": 2}, [HEAD, {"CPU": 4}], Shape(2, 2, 0, 2)),
    ],
)
def test_a_run_takes_what_its_batch_can_keep_busy(preset, table, hardware, cluster, shape):
    run = getattr(load_recipe(preset), table).model_copy(update={"hardware": Hardware(**hardware)})
    assert shape_of(run, cluster) == shape


def test_a_run_too_large_for_the_cluster_is_refused_rather_than_left_waiting():
    run = load_recipe("common-pile").training.model_copy(update={"hardware": Hardware(nodes=3)})
    with pytest.raises(CommonpileError, match=r"3 node.* with 8 GPU.* has 2"):
        shape_of(run, [HEAD, SMALL, LARGE, LARGE])


def test_probes_whose_inputs_are_ready_train_together_and_fail_alone(store, engine, monkeypatch):
    monkeypatch.setattr(side_by_side, "cluster_for", lambda *_: True)
    together, trained = threading.Barrier(2, timeout=60), []

    def probe(name):
        def train(build):
            trained.append(name)
            if name != "late":
                together.wait()
            if name == "bad":
                raise CommonpileError("It diverged.")
            return Result(build.parents[f"tokens/{name}"].version)

        tokens = Step(f"tokens/{name}", "probes", "", lambda _: Result(name))
        step = replace(tokens, asset=f"probe/{name}", compute=train, deps=[tokens.asset])
        return tokens, replace(step, trains=True)

    listed = [step for name in ("good", "bad", "late") for step in probe(name)]
    steps = {s.asset: s for s in side_by_side.with_probes_side_by_side(load_recipe("demo"), listed)}

    def version(asset):
        return execute(steps[asset], Build(store, engine))[0][0].version

    assert [*map(version, ["tokens/good", "tokens/bad", "probe/good"])] == ["good", "bad", "good"]
    assert sorted(trained) == ["bad", "good"]
    assert [*map(version, ["tokens/late", "probe/late"])] == ["late", "late"]
    with pytest.raises(CommonpileError, match="diverged"):
        version("probe/bad")
    assert len(trained) == 3

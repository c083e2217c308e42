"""Lets a run that takes one step at a time keep a cluster busy with all of its probes."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from commonpile.assets.execution import Inputs
from commonpile.assets.graph import stale_steps
from commonpile.assets.step import Step
from commonpile.engine.build import Build
from commonpile.recipe.recipe import Recipe
from commonpile.training.cluster import cluster_for
from commonpile.training.reservation import side_by_side


def with_probes_side_by_side(recipe: Recipe, steps: Sequence[Step]) -> list[Step]:
    """Under Ray, the first probe trains all whose inputs are ready, and the rest take theirs."""
    probes = {step.asset for step in steps if step.trains and step.group == "probes"}
    trained: dict[str, tuple[Build, Future[Any]]] = {}

    def compute(step: Step, build: Build) -> Any:
        if step.asset not in trained and cluster_for(build.engine, recipe.probes):
            stale = stale_steps(steps, build.store)
            unbuilt = {asset for each in stale for asset in each.assets}
            ready = [
                (each, replace(build, parents=Inputs.of(each, build.store).parents))
                for each in stale
                if each.asset in probes - trained.keys() and unbuilt.isdisjoint(each.deps)
            ]
            futures = side_by_side([partial(each.compute, given) for each, given in ready])
            for (each, given), future in zip(ready, futures, strict=True):
                trained[each.asset] = given, future
        if step.asset in trained and trained[step.asset][0].parents == build.parents:
            return trained[step.asset][1].result()
        return step.compute(build)

    return [
        replace(step, compute=partial(compute, step)) if step.asset in probes else step
        for step in steps
    ]

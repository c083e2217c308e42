"""Materialises steps through Dagster, in this process."""

import os
from collections.abc import Mapping, Sequence

import dagster as dg

from commonpile.assets.step import Step
from commonpile.assets.wiring import to_dagster
from commonpile.errors import CommonpileError
from commonpile.recipe.recipe import Recipe
from commonpile.resources.workshop import Workshop


def materialize(
    recipe: Recipe, steps: Sequence[Step], workshop: Workshop, tags: Mapping[str, str]
) -> None:
    """The run is recorded in the instance at DAGSTER_HOME, if that is set."""
    instance = (
        dg.DagsterInstance.get()
        if os.environ.get("DAGSTER_HOME")
        else dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}})
    )
    with instance:
        result = dg.materialize(
            [to_dagster(step, recipe) for step in steps],
            instance=instance,
            resources={"workshop": workshop},
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            tags=tags,
            raise_on_error=False,
        )
    if not result.success:
        raise CommonpileError("\n".join(_failures(result)) or "The run was interrupted.")


def _failures(result: dg.ExecuteInProcessResult) -> list[str]:
    failures = [
        f"{check.asset_key.to_user_string()}: {check.description}"
        for check in result.get_asset_check_evaluations()
        if not check.passed
    ]
    for event in result.all_events:
        error = getattr(event.event_specific_data, "error", None)
        if (
            not event.is_failure
            or error is None
            or error.cls_name == "DagsterAssetCheckFailedError"
        ):
            continue
        if error.cls_name == "Failure":
            failures.append(error.message.partition(": ")[2].strip())
        elif event.step_key or not failures:
            failures.append(
                f"{event.step_key or 'The run'} failed:\n{(error.cause or error).to_string()}"
            )
    return list(dict.fromkeys(failures))

"""Keeps checks current between runs."""

from collections.abc import Iterable, Iterator

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,  # not exported, though the UI needs it
)


def news(
    instance: dg.DagsterInstance, results: Iterable[dg.AssetCheckResult]
) -> Iterator[dg.AssetCheckEvaluation]:
    """An evaluation for each result that the UI does not already show."""
    for result in results:
        assert result.asset_key and result.check_name
        evaluation = dg.AssetCheckEvaluation(
            result.asset_key,
            result.check_name,
            result.passed,
            result.metadata,
            _latest_materialization(instance, result.asset_key),
            result.severity,
            result.description,
        )
        record = instance.get_latest_asset_check_evaluation_record(evaluation.asset_check_key)
        shown = record.evaluation if record else None
        # A check that a failed run did not reach holds only the plan to evaluate it.
        if not isinstance(shown, dg.AssetCheckEvaluation) or _gist(shown) != _gist(evaluation):
            yield evaluation


def _latest_materialization(instance: dg.DagsterInstance, asset: dg.AssetKey) -> Target | None:
    for made in instance.fetch_materializations(asset, limit=1).records:
        return Target(storage_id=made.storage_id, run_id=made.run_id, timestamp=made.timestamp)
    return None


def _gist(evaluation: dg.AssetCheckEvaluation) -> object:
    target = evaluation.target_materialization_data
    return evaluation.description, evaluation.metadata, target and target.storage_id

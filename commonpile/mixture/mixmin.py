"""MixMin (Thudi et al., arXiv 2502.10510): the blend of probes that best predicts the target."""

from collections.abc import Mapping, Sequence

import numpy as np

MAX_ITERATIONS = 1000
TOLERANCE = 1e-7
FLOOR = 1e-9
"""Keeps every source available, as a last resort, once the others have reached their caps."""


def mixmin_weights(
    log_probabilities: Mapping[str, Sequence[float]], lengths: Sequence[int]
) -> dict[str, float]:
    """Minimises the mean over passages of -log(sum of weight * probability) / length.

    The loss is convex. Expectation-maximisation finds its minimum with no step size to tune, where
    the authors' hundred gradient steps would hardly move on passages of hundreds of tokens.
    """
    logs = np.array(list(log_probabilities.values()))
    likelihoods = np.exp(logs - logs.max(axis=0))
    # A document's last few words would otherwise outweigh dozens of whole passages.
    importance = 1 / np.maximum(lengths, max(float(np.median(lengths)), 1))
    weights = np.full(len(logs), 1 / len(logs))
    for _ in range(MAX_ITERATIONS):
        previous = weights
        weights = (
            weights * (likelihoods @ (importance / (weights @ likelihoods))) / importance.sum()
        )
        if np.abs(weights - previous).max() < TOLERANCE:
            break
    return dict(zip(log_probabilities, np.maximum(weights, FLOOR).tolist(), strict=True))

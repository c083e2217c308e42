"""fastText's output layers: which logits some labels need, and how those become scores."""

import numpy as np
from numpy.typing import NDArray

SMOOTHING = 1e-5
"""The library adds this to each probability before it takes the logarithm."""
_SIGMOID_LIMIT, _SIGMOID_STEPS_PER_UNIT = 8, 32

Floats = NDArray[np.float64]


def needed_logits(
    loss: str, output: Floats, counts: list[int], labels: list[int]
) -> tuple[Floats, NDArray[np.int8]]:
    """The directions whose logits are needed, and what `scores_of` must know of each label."""
    if loss == "softmax":  # logits relative to the first label's, so two labels need only one
        return output[1:] - output[0], np.eye(len(output), dtype=np.int8)[labels]
    if loss == "ova":
        return output[labels], np.eye(len(labels), dtype=np.int8)
    turns = _tree_turns(counts, labels)
    visited = turns.any(axis=0)
    return output[visited], turns[:, visited]


def _tree_turns(counts: list[int], labels: list[int]) -> NDArray[np.int8]:
    """Each label's way down the Huffman tree: 1 to the right of a node, -1 to the left."""
    leaves = len(counts)
    weights = counts + [np.inf] * leaves
    parents = {}
    leaf, inner = leaves - 1, leaves  # labels come in falling order of count
    for parent in range(leaves, 2 * leaves - 1):
        total = 0.0
        for turn in (-1, 1):
            if leaf >= 0 and weights[leaf] < weights[inner]:
                child, leaf = leaf, leaf - 1
            else:
                child, inner = inner, inner + 1
            parents[child] = parent, turn
            total += weights[child]
        weights[parent] = total
    turns = np.zeros((len(labels), leaves), np.int8)
    for row, node in enumerate(labels):
        while node in parents:
            node, turn = parents[node]
            turns[row, node - leaves] = turn
    return turns


def scores_of(loss: str, logits: Floats, labels: NDArray[np.int8]) -> Floats:
    """The sum of the labels' scores for each row of logits."""
    if loss == "softmax":
        # Row-wise reductions are slow over the usual one or two columns.
        columns = [np.zeros(len(logits)), *logits.T]
        odds = np.exp(columns - np.maximum.reduce(columns))
        return np.asarray(sum(odds[labels.any(axis=0)]) / sum(odds)) + SMOOTHING * len(labels)
    if loss == "ova":
        steps = np.floor(logits * _SIGMOID_STEPS_PER_UNIT) / _SIGMOID_STEPS_PER_UNIT
        table = np.where(abs(logits) > _SIGMOID_LIMIT, logits > 0, _sigmoid(steps))
        return (table + SMOOTHING).sum(axis=1)
    ways = [_sigmoid(logits[:, turns != 0] * turns[turns != 0]) for turns in labels]
    return np.sum([(way + SMOOTHING).prod(axis=1) for way in ways], axis=0)


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)

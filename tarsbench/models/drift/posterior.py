"""What the sampler keeps of the posterior, and how that answers a query at any time.

In shapes, d is the length of a vector: a bias, then the factors. A block is a run of sweeps.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import kernel, substep
from tarsbench.models.compiled.probit import level_probabilities
from tarsbench.models.compiled.storage import first_after

TICKS_PER_TIME_CONSTANT = 30  # a drift decays by 3% in a tick, so ratings within one share a point
BIAS = 0  # its place in a vector


@record("Path", time_constant="seconds", tick="time")
class DriftPosterior(NamedTuple):
    """One drift of all users, or all items, at the points where they have ratings."""

    time_constant: float  # τ, in seconds
    starts: Array  # (owners + 1,): each owner's first point
    tick: Array  # (points,): the time of each
    mean: Array  # (points,)
    variance: Array  # (points,)
    prior_variance: Array  # (1,): the variance far from any rating


@record("Summary", tag_vectors="links", noise_factor="noise", first_time="first", drifts="paths")
class SidePosterior(NamedTuple):
    """The posterior of all users, or all items."""

    vectors: Array  # (owners, blocks, d): the mean over each block
    tag_vectors: Array  # (1 + tags, blocks, d): what a constant and each tag add to a newcomer's vector
    variance: Array  # (owners + 1, d): within a block; the last row is a newcomer's
    noise_factor: Array  # (owners + 1,): of the noise's variance; the last is a newcomer's
    first_time: Array  # (owners,): of the first rating, in seconds
    vocabulary: dict[str, int]  # each tag's row of `tag_vectors`
    drifts: list[DriftPosterior]


class QueriedVectors(NamedTuple):
    """One side's vectors, and the owners that some queries ask about."""

    owner: Array  # (queries,)
    vectors: Array  # (owners with newcomers, blocks, d)
    variance: Array  # as in `SidePosterior`


class UserWeights(NamedTuple):
    """What one user multiplies an item's numbers by. It is worked out once for all the items of a list.

    With x for the user's factor and y for the item's, ``var(x y) = var(x) y² + (x² + var(x)) var(y)``.
    """

    of_vector: Array  # (blocks * d,): x, for the mean
    of_square: Array  # (blocks * d,): var(x)
    of_variance: Array  # (d,): x² + var(x), summed over the blocks


def blank_weights(blocks: int, d: int) -> UserWeights:
    """Room for any user's weights. The item's bias counts as a factor whose x is exactly 1."""
    x = np.zeros((blocks, d), np.float32)
    x[:, BIAS] = 1
    return UserWeights(of_vector=x.ravel(), of_square=np.zeros(x.size, np.float32), of_variance=x.sum(0))


def to_ticks(seconds: Array, time_constant: float) -> Array:
    return np.floor(seconds * (TICKS_PER_TIME_CONSTANT / time_constant))


@kernel
def add_drift(mean: Array, variance: Array, drift: DriftPosterior, owners: Array, ticks: Array) -> None:
    """Add the drift to each query's `mean` and `variance`."""
    drift_mean = drift_variance = 0.0
    for n in range(len(owners)):
        if n == 0 or owners[n] != owners[n - 1] or ticks[n] != ticks[n - 1]:
            drift_mean, drift_variance = _drift_at(drift, owners[n], ticks[n])
        mean[n] += drift_mean
        variance[n] += drift_variance


@substep
def _drift_at(drift: DriftPosterior, owner: int, tick: float) -> tuple[float, float]:
    """The mean and the variance of an owner's drift: a bridge between the two nearest points."""
    start = stop = 0
    if owner < len(drift.starts) - 1:
        start = drift.starts[owner]
        stop = drift.starts[owner + 1]
    later = first_after(drift.tick, start, stop, tick)
    before = max(later - 1, 0)
    after = min(later, len(drift.tick) - 1)
    # The decays to the two neighbours. A missing one is infinitely far away.
    a = math.exp((drift.tick[before] - tick) / TICKS_PER_TIME_CONSTANT) if later > start else 0.0
    b = math.exp((tick - drift.tick[after]) / TICKS_PER_TIME_CONSTANT) if later < stop else 0.0
    weight_before = a * (1 - b * b) / (1 - a * a * b * b)
    weight_after = b * (1 - a * a) / (1 - a * a * b * b)
    mean = weight_before * drift.mean[before] + weight_after * drift.mean[after]
    # The neighbours' errors count as fully correlated, and the bridge adds its own.
    deviation_before = weight_before * math.sqrt(drift.variance[before])
    deviation_after = weight_after * math.sqrt(drift.variance[after])
    bridge_variance = drift.prior_variance[0] * (1 - weight_before * a - weight_after * b)
    return mean, (deviation_before + deviation_after) ** 2 + bridge_variance


@kernel
def add_vectors(
    mean: Array, variance: Array, users: QueriedVectors, items: QueriedVectors, weights: UserWeights
) -> None:
    """Add the biases and the product of the factors to each query's `mean` and `variance`."""
    _, blocks, d = items.vectors.shape
    joined_blocks = items.vectors.reshape(len(items.vectors), blocks * d)  # long enough to be vectorised
    bias = bias_variance = 0.0
    for n in range(len(mean)):
        if n == 0 or users.owner[n] != users.owner[n - 1]:
            x = users.vectors[users.owner[n]]
            bias, bias_variance = _set_weights(weights, x, _variance_of(users, n))
        y = joined_blocks[items.owner[n]]
        y_variance = _variance_of(items, n)
        mean_sum = variance_sum = np.float32(0)
        for j in range(len(y)):
            mean_sum += weights.of_vector[j] * y[j]
            variance_sum += weights.of_square[j] * y[j] * y[j]
        for k in range(d):
            variance_sum += weights.of_variance[k] * y_variance[k]
        mean[n] += bias + mean_sum / blocks
        variance[n] += bias_variance + variance_sum / blocks


@substep
def _set_weights(weights: UserWeights, x: Array, x_variance: Array) -> tuple[float, float]:
    """Fill in the `weights` of a user's factors, and return the mean and the variance of the user's bias."""
    blocks, d = x.shape
    bias_sum = 0.0
    for k in range(BIAS + 1, d):
        weights.of_variance[k] = 0
    for block in range(blocks):
        bias_sum += x[block, BIAS]
        for k in range(BIAS + 1, d):
            weights.of_vector[block * d + k] = x[block, k]
            weights.of_square[block * d + k] = x_variance[k]
            weights.of_variance[k] += x[block, k] * x[block, k] + x_variance[k]
    return bias_sum / blocks, np.float64(x_variance[BIAS])


@substep
def _variance_of(side: QueriedVectors, query: int) -> Array:
    return side.variance[min(side.owner[query], len(side.variance) - 1)]


@kernel
def fill_levels(probabilities: Array, expected: Array, mean: Array, variance: Array, cuts: Array) -> None:
    """Fill in each query's `probabilities` of the levels and its `expected` stars, from z's distribution."""
    for n in range(len(mean)):
        expected[n] = level_probabilities(probabilities[n], mean[n], np.sqrt(variance[n]), cuts)

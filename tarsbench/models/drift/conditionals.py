"""The sampler's conditional draws. Each keeps `residual`, what the model leaves of each rating, up to date.

Normal draws are over-relaxed (Adler, 1981): each lands opposite the last, so that averages settle sooner.

    new = mean + OVERRELAXATION * (old - mean) + FRESH_NOISE * deviation * standard normal

Kernels go group by group even where one loop would do: a vectorised loop may round its last few entries
in another way, and which those are must not depend on the groups that a thread is given.
In shapes, d is the length of a vector: a bias, then the factors.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline, kernel, substep
from tarsbench.models.compiled.lanes import get_lanes, prefetch, set_lanes
from tarsbench.models.compiled.linalg import (
    add_scaled,
    assign,
    dot,
    lane_starts,
    padded_zeros,
    set_scaled,
    vecmat,
)
from tarsbench.models.drift.steps import bounds_of

OVERRELAXATION = -0.5  # 0 would be plain Gibbs sampling, and -1 a mirror image with no noise
FRESH_NOISE = math.sqrt(1 - OVERRELAXATION**2)  # which leaves the variance as it should be
EFFECT_PRIOR_PRECISION = 10  # of each of the context's weights
# How many ratings ahead to ask memory for data: further where a rating takes less time.
REORDER_AHEAD = 64
VECTORS_AHEAD = 16
GATHERED_RATINGS = 64  # whose partners' vectors are copied side by side, where they stay in the fastest cache
ONE = float32(1)  # a plain 1 would turn the arithmetic into float64


class GroupedRatings(NamedTuple):
    """Ratings in groups: those of each owner, or of each batch. The groups may cover only some of them."""

    starts: Array  # (groups + 1,): each group's first rating, as uint32
    residual: Array  # (ratings,)
    weight: Array  # (ratings,): the precision of each rating's noise

    def of(self, groups: slice) -> "GroupedRatings":
        """Some of the groups."""
        return GroupedRatings(bounds_of(self.starts, groups), self.residual, self.weight)


class VectorBuffers(NamedTuple):
    """The working arrays of `draw_vectors`."""

    precision: Array  # (d+, d+): of the posterior
    slope: Array  # (d+,): of the log posterior, at the last draw
    change: Array  # (d+,): from the last draw to the new one
    x: Array  # (GATHERED_RATINGS, d+): the partners' rows of the design
    weighted_x: Array  # the same, times the ratings' weights


def new_vector_buffers(d: int) -> VectorBuffers:
    slope, change = padded_zeros(2, d)
    x, weighted_x = padded_zeros(2, GATHERED_RATINGS, d)
    return VectorBuffers(padded_zeros(len(slope), d), slope, change, x, weighted_x)


@inline
def rows_of(groups: Any, group: int) -> range:
    """A group's ratings, or its points. They are unsigned, which saves the test for an index from the end."""
    return range(np.uint64(groups.starts[group]), np.uint64(groups.starts[group + 1]))


@kernel
def reorder(out: Array, values: Array, order: Array) -> None:
    """``out[:] = values[order]``, which NumPy does slowly once the values outgrow the cache."""
    for n in range(len(order)):
        prefetch(values, order[min(n + REORDER_AHEAD, len(order) - 1)])
        out[n] = values[order[n]]


@kernel
def weigh(ratings: GroupedRatings, own_factors: Array, partner: Array, partner_factors: Array) -> None:
    """Set each rating's weight to its owner's factor times its partner's."""
    for owner in range(len(own_factors)):
        own_factor = own_factors[owner]
        for n in rows_of(ratings, owner):
            ratings.weight[n] = own_factor * partner_factors[partner[n]]


@kernel
def sum_squares(out: Array, ratings: GroupedRatings) -> None:
    """Set `out` to each group's weighted sum of squared residuals."""
    for group in range(len(out)):
        total = float32(0)
        for n in rows_of(ratings, group):
            total += ratings.weight[n] * ratings.residual[n] * ratings.residual[n]
        out[group] = total


@kernel
def draw_vectors(
    vectors: Array,
    ratings: GroupedRatings,
    partner: Array,
    design: Array,
    prior_mean: Array,
    prior_precision: Array,
    normals: Array,
    buffers: VectorBuffers,
) -> None:
    """Draw each owner's vector, by Bayesian linear regression of its ratings on its partners' vectors.

    Args:
        vectors: (owners, d+): the last draw, which the new one replaces.
        ratings: Grouped by owner.
        partner: (ratings,): each rating's row of `design`.
        design: (partners, d+): the other side's vectors, with 1 in place of the bias.
        prior_mean: (owners, d)
        prior_precision: (d, d+)
        normals: (owners, d): standard normal numbers.
        buffers: Working memory.
    """
    d = len(prior_precision)
    change = buffers.change
    for owner in range(len(vectors)):
        for k in range(d):
            assign(buffers.precision[k], prior_precision[k])
            change[k] = prior_mean[owner, k] - vectors[owner, k]
        vecmat(buffers.slope, change, prior_precision)
        stop = np.int64(ratings.starts[owner + 1])
        for first in range(np.int64(ratings.starts[owner]), stop, GATHERED_RATINGS):
            count = min(GATHERED_RATINGS, stop - first)
            _gather(buffers, ratings, partner, design, first, count)
            _add_products(buffers, d, count)
        _draw_change(change, buffers.precision[:d], buffers.slope, normals[owner])
        add_scaled(vectors[owner], ONE, change)
        for n in rows_of(ratings, owner):
            ratings.residual[n] -= dot(change, design[partner[n]])


@substep
def _gather(
    buffers: VectorBuffers, ratings: GroupedRatings, partner: Array, design: Array, first: int, count: int
) -> None:
    """Copy the x of `count` ratings from `first` into the `buffers`, and add their share of the slope."""
    for j in lane_starts(buffers.slope):
        slope = get_lanes(buffers.slope, j)
        for row in range(count):
            n = np.uint64(first + row)
            prefetch(design, partner[np.uint64(min(first + row + VECTORS_AHEAD, len(partner) - 1))])
            x = get_lanes(design[partner[n]], j)
            weighted_x = ratings.weight[n] * x
            set_lanes(buffers.x[row], j, x)
            set_lanes(buffers.weighted_x[row], j, weighted_x)
            slope += ratings.residual[n] * weighted_x
        set_lanes(buffers.slope, j, slope)


@substep
def _add_products(buffers: VectorBuffers, d: int, count: int) -> None:
    """``precision += x[:count].T @ weighted_x[:count]``, by four rows at a time, which fit in registers."""
    precision = buffers.precision
    for j in lane_starts(buffers.slope):
        for k in range(0, d, 4):
            first = get_lanes(precision[k], j)
            second = get_lanes(precision[k + 1], j)
            third = get_lanes(precision[k + 2], j)
            fourth = get_lanes(precision[k + 3], j)
            for row in range(count):
                x = buffers.x[row]
                weighted_x = get_lanes(buffers.weighted_x[row], j)
                first += x[k] * weighted_x
                second += x[k + 1] * weighted_x
                third += x[k + 2] * weighted_x
                fourth += x[k + 3] * weighted_x
            set_lanes(precision[k], j, first)
            set_lanes(precision[k + 1], j, second)
            set_lanes(precision[k + 2], j, third)
            set_lanes(precision[k + 3], j, fourth)


@substep
def _draw_change(out: Array, precision: Array, slope: Array, normals: Array) -> None:
    """Draw the step from a point to a new one, under a normal with this `precision`, and this `slope` there.

    `precision` turns into its Cholesky factor U, and `slope` is used up. The entries of ``U @ step`` are
    independent, so they are drawn one by one, and the step is then solved for.
    """
    factor = precision
    d = len(factor)
    for k in range(d):
        inverse_root = ONE / math.sqrt(factor[k, k])
        to_mean = slope[k] * inverse_root
        out[k] = float32(1 - OVERRELAXATION) * to_mean + float32(FRESH_NOISE) * normals[k]
        set_scaled(factor[k], inverse_root, factor[k])
        add_scaled(slope, -to_mean, factor[k])
        for j in range(k + 1, d):
            add_scaled(factor[j], -factor[k, j], factor[k])
    for k in range(d - 1, -1, -1):
        out[k] /= factor[k, k]
        for j in range(k):
            out[j] -= factor[j, k] * out[k]


@kernel
def sum_effects(precisions: Array, slopes: Array, ratings: GroupedRatings, context: Array) -> None:
    """Sum up what each group says about the weights of the rows of `context` (effects, ratings).

    Args:
        precisions: (groups, effects, effects): it gets the lower triangle of each group's precision.
        slopes: (groups, effects): it gets the slope of each group's log likelihood.
    """
    for group in range(len(slopes)):
        for k in range(len(context)):
            slopes[group, k] = _weighted_product(ratings, group, context[k], ratings.residual)
            for j in range(k + 1):
                precisions[group, k, j] = _weighted_product(ratings, group, context[k], context[j])


@inline
def _weighted_product(ratings: GroupedRatings, group: int, a: Array, b: Array) -> float32:
    total = float32(0)
    for n in rows_of(ratings, group):
        total += ratings.weight[n] * a[n] * b[n]
    return total


def draw_effect_changes(effects: Array, precision: Array, slope: Array, normals: Array) -> Array:
    """Draw the change of each of the `effects` in turn, from the totals of `sum_effects`."""
    changes = np.zeros(len(effects), float32)
    for k in range(len(effects)):
        own_precision = precision[k, k] + EFFECT_PRIOR_PRECISION
        own_slope = slope[k] - precision[k, :k] @ changes[:k] - EFFECT_PRIOR_PRECISION * effects[k]
        changes[k] = relaxed_step(own_slope / own_precision, own_precision, normals[k])
    return changes


def relaxed_step(to_mean: float, precision: float, normal: float) -> float:
    """The step from one draw of a normal number to the next, given the step to its mean."""
    return (1 - OVERRELAXATION) * to_mean + FRESH_NOISE * normal / math.sqrt(precision)


@kernel
def change_effects(ratings: GroupedRatings, changes: Array, context: Array) -> None:
    """Take the `changes` of the effects off the residuals."""
    for group in range(len(ratings.starts) - 1):
        for k in range(len(changes)):
            change = changes[k]
            for n in rows_of(ratings, group):
                ratings.residual[n] -= change * context[k, n]


@kernel
def draw_latent(latent: Array, ratings: GroupedRatings, level: Array, cuts: Array, randoms: Array) -> None:
    """Move each latent rating z within its level's interval, by one step of slice sampling.

    `randoms` has a standard exponential number and a uniform one for each rating.
    """
    for group in range(len(ratings.starts) - 1):
        for n in rows_of(ratings, group):
            old = ratings.residual[n]
            mean = latent[n] - old
            # The slice: the residuals whose density is above a random height under the old one's.
            reach = math.sqrt(old * old + float32(2) * randoms[n, 0] / ratings.weight[n])
            low = max(cuts[level[n]] - mean, -reach)
            high = min(cuts[level[n] + 1] - mean, reach)
            new = low + (high - low) * randoms[n, 1]
            ratings.residual[n] = new
            latent[n] = mean + new

"""The filter's Gaussian belief about each user and item: how it moves with time, and with a rating.

The product of a user's vector and an item's is the whole of z, less the mean and the context. For that, each
bias and drift has a place in the vector, where the other side holds a 1:

            MOOD   BURST  STREAK  USER_BIAS  ITEM_BIAS  HYPE   FACTORS...
    user    drift  drift  drift   bias       about 1    1      factors
    item    1      1      1       1          bias       drift  factors

The user's "about 1" is learned: it is how strongly the user follows item biases. In shapes, w is the length
of a vector.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import inline, substep
from tarsbench.models.compiled.lanes import LANES, clamp, get_lanes, prefetch, set_lanes
from tarsbench.models.compiled.linalg import assign, fill, get_row, pad, padded_zeros, set_row, unrolled
from tarsbench.models.compiled.storage import grown

# The places in a vector.
MOOD, BURST, STREAK, USER_BIAS, ITEM_BIAS, HYPE, FACTORS = range(7)
# Those at which each side holds a 1.
USER_ONES = [ITEM_BIAS, HYPE]
ITEM_ONES = [MOOD, BURST, STREAK, USER_BIAS]
# Those that a sampler's drifts take when it hands over, in order. All of them then decay with time alone.
USER_DRIFT_PLACES = (BURST, MOOD, STREAK)
ITEM_DRIFT_PLACES = (HYPE,)

# The rows of `BeliefTable.dynamics`, which say how each place starts and moves.
PRIOR_MEAN = 0
PRIOR_VARIANCE = 1
WALK_PER_SECOND = 2  # the variance that a random walk gains
DECAY_PER_SECOND = 3  # 1 / τ, for a drift
KEPT_PER_RATING = 4  # the share of a drift that is left after each rating
DYNAMICS_ROWS = 5

# The columns of `BeliefTable.stats`. The ratings here are latent ones, less the overall mean.
COUNT = 0
LAST_TIME = 1
NOISE_SQUARES = 2  # the sum of the squared noise, in units of its variance without this owner's factor
LAST_RATING = 3
RECENT_MEAN = 4
USUAL_MEAN = 5
STATS_COLUMNS = 6

# The weight of a new rating in each moving mean: they remember about 3 ratings, and about 20.
RECENT_WEIGHT = 0.3
USUAL_WEIGHT = 0.05

# The rows of an owner's moments that follow the w rows of its covariance.
MEAN_ROW = -2
PARTNERS_ROW = -1
EXTRA_ROWS = 2

_LARGEST_QUARTER = 10  # of the x in `_exp_of_minus`, whose result would else turn subnormal, and slow


@record("Tracks", stats="notes", dynamics="law")
class BeliefTable(NamedTuple):
    """The belief about each user, or each item, as its last rating left it."""

    moments: Array  # (owners, w + EXTRA_ROWS, w+): as the first three fields of a `Belief`
    stats: Array  # (owners, STATS_COLUMNS)
    dynamics: Array  # (DYNAMICS_ROWS, w+)


class Newcomers(NamedTuple):
    """The priors of a schedule's users, or items, that have no rating yet."""

    means: Array  # (newcomers, w+)
    covariance: Array  # (w, w+): the same for all
    index_of_row: Array  # (rows,): the index in `means`, for a row whose owner is new


class Belief(NamedTuple):
    """The belief about one user or item, carried forward to the time of a rating."""

    covariance: Array  # (w, w+): P for a user, Q for an item
    mean: Array  # (w+,): x for a user, y for an item
    partners: Array  # (w+,): a moving mean of its partners' vectors
    stats: Array  # (STATS_COLUMNS,)
    covariance_with_z: Array  # (w+,): P y for a user, Q x for an item
    decay: Array  # (w+,): a, the share of each place that outlasted the gap
    added_variance: Array  # (w+,): what each place gained in the gap
    identity: Array  # (w, w+): to add to the diagonal by whole rows, as they are next read


def fixed_dynamics(width: int, ones: list[int]) -> Array:
    """The dynamics of a vector that never moves: it is 1 at the places `ones`, and 0 elsewhere."""
    dynamics = padded_zeros(DYNAMICS_ROWS, width)
    dynamics[PRIOR_MEAN, ones] = 1
    dynamics[KEPT_PER_RATING] = 1
    return dynamics


def set_drift(dynamics: Array, place: int, variance: float, time_constant: float) -> None:
    """Make `place` a drift that decays with time."""
    dynamics[PRIOR_VARIANCE, place] = variance
    dynamics[DECAY_PER_SECOND, place] = 1 / time_constant


def empty_table(dynamics: Array, width: int) -> BeliefTable:
    return BeliefTable(padded_zeros(0, width + EXTRA_ROWS, width), np.zeros((0, STATS_COLUMNS)), dynamics)


def with_room(table: BeliefTable, owners: int) -> BeliefTable:
    return BeliefTable(grown(table.moments, owners), grown(table.stats, owners), table.dynamics)


def find_newcomers(table: BeliefTable, owner: Array, owner_count: int) -> tuple[Array, Newcomers]:
    """A mask of those in `owner` who have no rating yet, and the priors that the dynamics give them."""
    is_new = np.bincount(owner, minlength=owner_count) > 0
    is_new[: len(table.stats)] &= table.stats[:owner_count, COUNT] == 0
    width = table.moments.shape[1] - EXTRA_ROWS
    means = padded_zeros(is_new.sum(), width)
    means[:] = table.dynamics[PRIOR_MEAN]
    covariance = pad(np.diag(table.dynamics[PRIOR_VARIANCE, :width]))
    index_among_new = np.cumsum(is_new, dtype=np.int32) - 1
    return is_new, Newcomers(means, covariance, index_among_new[owner])


def blank_belief(width: int) -> Belief:
    """Room for `carry_forward` to fill."""
    covariance = padded_zeros(width, width)
    mean, partners, covariance_with_z, decay, added_variance = padded_zeros(5, width)
    stats = np.zeros(STATS_COLUMNS)
    identity = pad(np.eye(width))
    return Belief(covariance, mean, partners, stats, covariance_with_z, decay, added_variance, identity)


@inline
def prefetch_belief(table: BeliefTable, owner: int) -> None:
    prefetch(table.stats, owner)
    prefetch(table.moments, owner)


@inline
def carry_forward(
    out: Belief, table: BeliefTable, owner: int, seconds: float, newcomers: Newcomers, row: int
) -> None:
    """Set `out` to the belief about `owner`, who is in the schedule's `row`, at `seconds`."""
    if owner < len(table.stats) and table.stats[owner, COUNT] > 0:
        for k in range(STATS_COLUMNS):
            out.stats[k] = table.stats[owner, k]
        gap = np.float32(abs(seconds - out.stats[LAST_TIME]))  # the past is as uncertain as the future
        _let_time_pass(len(out.covariance), out, table.moments[owner], table.dynamics, gap)
    else:
        for k in range(STATS_COLUMNS):
            out.stats[k] = 0
        out.stats[LAST_TIME] = seconds
        _set_to_prior(out, newcomers.means[newcomers.index_of_row[row]], newcomers.covariance)


@substep
def _set_to_prior(out: Belief, mean: Array, covariance: Array) -> None:
    for k in range(len(out.covariance)):
        assign(out.covariance[k], covariance[k])
    assign(out.mean, mean)
    fill(out.partners, 0)


@unrolled
def _let_time_pass(width: int, out: Belief, stored: Array, dynamics: Array, gap: float) -> None:
    """Let each place of the `stored` moments decay towards its prior, or wander, for `gap` seconds."""
    for j in range(0, width, LANES):
        decay_in_time = _exp_of_minus(gap * get_lanes(dynamics[DECAY_PER_SECOND], j))
        a = get_lanes(dynamics[KEPT_PER_RATING], j) * decay_in_time
        renewed = (1 - a * a) * get_lanes(dynamics[PRIOR_VARIANCE], j)
        walked = gap * get_lanes(dynamics[WALK_PER_SECOND], j)
        prior_mean = get_lanes(dynamics[PRIOR_MEAN], j)
        set_lanes(out.decay, j, a)
        set_lanes(out.added_variance, j, renewed + walked)
        set_lanes(out.mean, j, a * get_lanes(stored[MEAN_ROW], j) + (1 - a) * prior_mean)
        set_lanes(out.partners, j, get_lanes(stored[PARTNERS_ROW], j))
    # P = outer(a, a) * P + diag(added variance)
    for j in range(0, width, LANES):
        a = get_lanes(out.decay, j)
        added = get_lanes(out.added_variance, j)
        for k in range(width):
            both_decays = a * out.decay[k] if k < FACTORS else a  # no factor decays
            decayed = get_row(stored, width, k, j) * both_decays
            set_row(out.covariance, width, k, j, decayed + added * get_row(out.identity, width, k, j))


@inline
def _exp_of_minus(x: Any) -> Any:
    """exp(-x) within 0.002, in all lanes at once: a Taylor series of exp(x / 4), to the power -4."""
    quarter = clamp(0.25 * x, 0, _LARGEST_QUARTER)
    root = 1 + quarter * (1 + quarter * (0.5 + quarter * (1 / 6)))
    return 1 / ((root * root) * (root * root))


@unrolled
def store_moments(
    width: int, stored: Array, belief: Belief, shift: float, shrink: float, partner: Array, memory: float
) -> None:
    """The Kalman update, into an owner's `stored` moments. `shift` is e / v, and `shrink` is k.

    The `partner`'s vector joins the moving mean of partners, which remembers about `memory` of them.
    """
    partners_so_far = belief.stats[COUNT] + 2  # with this one, and the zero vector that the mean starts as
    share = max(1 / partners_so_far, 1 / memory)
    for j in range(0, width, LANES):
        mixed = (1 - share) * get_lanes(belief.partners, j) + share * get_lanes(partner, j)
        set_lanes(stored[PARTNERS_ROW], j, mixed)
        # x += P y e / v
        p_y = get_lanes(belief.covariance_with_z, j)
        set_lanes(stored[MEAN_ROW], j, get_lanes(belief.mean, j) + shift * p_y)
        # P -= k (P y)(P y)ᵀ
        shrunk = shrink * p_y
        for k in range(width):
            explained = belief.covariance_with_z[k] * shrunk
            set_row(stored, width, k, j, get_row(belief.covariance, width, k, j) - explained)


@inline
def store_stats(new: Array, old: Array, seconds: float, rating: float, noise_square: float) -> None:
    """Set an owner's `new` stats to its `old` ones with one more rating."""
    count = old[COUNT] + 1
    new[COUNT] = count
    new[LAST_TIME] = max(old[LAST_TIME], seconds)
    new[NOISE_SQUARES] = old[NOISE_SQUARES] + noise_square
    new[LAST_RATING] = rating
    new[RECENT_MEAN] = old[RECENT_MEAN] + max(1 / count, RECENT_WEIGHT) * (rating - old[RECENT_MEAN])
    new[USUAL_MEAN] = old[USUAL_MEAN] + max(1 / count, USUAL_WEIGHT) * (rating - old[USUAL_MEAN])


@inline
def noise_factor(stats: Array, prior_weight: float) -> float:
    """How much noisier than usual this user's or item's ratings are."""
    return (prior_weight + stats[NOISE_SQUARES]) / (prior_weight + stats[COUNT])

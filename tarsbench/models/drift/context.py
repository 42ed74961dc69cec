"""The context: sixteen numbers that describe the occasion of a rating, and correct its prediction."""

import math

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.units import SECONDS_PER_HOUR
from tarsbench.models.compiled.jit import inline
from tarsbench.models.compiled.lanes import LANES, get_lanes, sum_lanes
from tarsbench.models.drift.beliefs import (
    COUNT,
    FACTORS,
    ITEM_BIAS,
    LAST_RATING,
    LAST_TIME,
    RECENT_MEAN,
    USER_BIAS,
    USUAL_MEAN,
    Belief,
)

CONTEXT_SIZE = 16  # one group of lanes
BURST_SECONDS = 20  # after this gap, a user's last ratings count half as part of the same burst
# All weights have one prior variance, so these bring two kinds of number near the size of the rest.
POPULARITY_SCALE = 0.3
AFFINITY_SCALE = 3
_IS_FACTOR = (np.arange(LANES) >= FACTORS).astype(np.float32)  # for the first lanes of a vector


@inline
def fill_context(out: Array, user: Belief, item: Belief, product: float, seconds: float) -> None:
    """Describe a rating at `seconds`. `product` is xᵀ y. The order is that of the saved weights."""
    user_is_known = 1.0 if user.stats[COUNT] > 0 else 0.0
    item_is_known = 1.0 if item.stats[COUNT] > 0 else 0.0
    gap = abs(seconds - user.stats[LAST_TIME])
    same_burst = user_is_known / (1 + gap / BURST_SECONDS)
    same_hour = user_is_known / (1 + gap / SECONDS_PER_HOUR)
    # An intercept, and a slope for the prediction itself.
    out[0] = 1
    out[1] = product
    # How popular the item is, and how new.
    out[2] = POPULARITY_SCALE * math.log(np.float32(1 + item.stats[COUNT]))
    out[3] = 1 / (1 + item.stats[COUNT])
    # The biases of what the user rates, of those who rate the item, and of the item.
    out[4] = user.partners[ITEM_BIAS]
    out[5] = item.partners[USER_BIAS]
    out[6] = item.mean[ITEM_BIAS]
    # How far the user's earlier ratings lie from this prediction.
    out[7] = same_burst * (user.stats[LAST_RATING] - product)
    out[8] = same_burst * (user.stats[RECENT_MEAN] - product)
    out[9] = same_hour * (user.stats[LAST_RATING] - product)
    out[10] = same_hour * (user.stats[RECENT_MEAN] - product)
    out[11] = user_is_known * (user.stats[USUAL_MEAN] - product)
    # The same for the item's.
    out[12] = item_is_known * (item.stats[USUAL_MEAN] - product)
    out[13] = item_is_known * (item.stats[RECENT_MEAN] - product)
    # How like the user's earlier items this one is, and how like the item's earlier users this one is.
    out[14] = AFFINITY_SCALE * _affinity(user.partners, item.mean)
    out[15] = AFFINITY_SCALE * _affinity(item.partners, user.mean)


@inline
def _affinity(a: Array, b: Array) -> float:
    """The product of two vectors' factors, without their biases and drifts."""
    result = get_lanes(_IS_FACTOR, 0) * get_lanes(a, 0) * get_lanes(b, 0)
    for j in range(LANES, len(a), LANES):
        result += get_lanes(a, j) * get_lanes(b, j)
    return sum_lanes(result)

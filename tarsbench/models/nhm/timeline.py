"""One owner's time points: inference along them, for any kind of evidence, and what they teach theta."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.lanes import broadcast, clamp, get_lanes, set_lanes, sum_lanes
from tarsbench.models.compiled.linalg import add_scaled, assign, fill, lane_starts, padded_zeros, set_scaled
from tarsbench.models.nhm.dynamics import BACKWARDS, FORWARDS, PI, TAU, UNIFORM, Dynamics, transition
from tarsbench.models.nhm.network import Trace, new_trace
from tarsbench.models.nhm.training import train

LEAST_PRODUCT = 1e-16  # times the uniform distribution: no type is ruled out, and no product turns subnormal
LARGEST_PRODUCT = 1e30  # as good as no limit, within float32
FIRST_POINT = np.int64(0)  # NumPy's, as Numba would compile `infer` again for a plain 0


class Timeline(NamedTuple):
    """The time points of one user, item or sequence."""

    time: Array  # (points,): in time units
    evidence: Array  # (points, types+): the paper's b, up to a factor
    alpha: Array  # (points, types+): the paper's alpha', which includes the point's evidence
    beta: Array  # (points, types+): the paper's beta', likewise
    gamma: Array  # (points, types+)


class InferenceBuffers(NamedTuple):
    """The working arrays of this module's functions."""

    trace: Trace
    spare: Array  # (types+,)
    opening_beta: Array  # (2 * L, types+): for the L points before a timeline, and its first L
    opening_time: Array  # (2 * L,)


def new_inference_buffers(dynamics: Dynamics, order: int) -> InferenceBuffers:
    types = dynamics.phi.types
    return InferenceBuffers(
        trace=new_trace(dynamics.phi, order),
        spare=padded_zeros(types),
        opening_beta=padded_zeros(2 * order, types),
        opening_time=np.zeros(2 * order),
    )


@inline
def normalized_product(out: Array, a: Array, b: Array, uniform: Array) -> None:
    """out[:] = normalize(a * b), as in eq. 10. `uniform` tells the types from the padding."""
    mass = broadcast(0)
    for j in lane_starts(out):
        least = LEAST_PRODUCT * get_lanes(uniform, j)
        product = clamp(get_lanes(a, j) * get_lanes(b, j), least, LARGEST_PRODUCT)
        set_lanes(out, j, product)
        mass += product
    set_scaled(out, np.float32(1) / sum_lanes(mass), out)


@helper
def infer(dynamics: Dynamics, buffers: InferenceBuffers, timeline: Timeline, first: int) -> None:
    """Algorithm 1: from the evidence, set alpha', beta' and gamma at the points from `first` on."""
    time, evidence, alpha, beta, gamma = timeline
    last = len(time) - 1
    uniform = dynamics.ends[UNIFORM]
    predicted = buffers.spare  # the paper's alpha, and then its beta: before the point's own evidence
    for m in range(first, last + 1):
        transition(predicted, dynamics, buffers.trace, alpha, time, m - 1, time[m], FORWARDS)  # line 3
        normalized_product(alpha[m], predicted, evidence[m], uniform)  # line 4
    assign(predicted, uniform)  # nothing follows the last point
    for m in range(last, first - 1, -1):
        if m < last:
            transition(predicted, dynamics, buffers.trace, beta, time, m + 1, time[m], BACKWARDS)  # line 6
        normalized_product(beta[m], predicted, evidence[m], uniform)  # line 7
        normalized_product(gamma[m], alpha[m], predicted, uniform)  # line 9


@helper
def train_at(dynamics: Dynamics, buffers: InferenceBuffers, timeline: Timeline, m: int) -> None:
    """Give phi the example of eq. 27 at point `m`, and psi that of eq. 28 unless the point is the last."""
    time = timeline.time
    for backwards in (FORWARDS, BACKWARDS):
        net = dynamics.psi if backwards else dynamics.phi
        states = timeline.beta if backwards else timeline.alpha
        nearest = m + 1 if backwards else m - 1
        if dynamics.learning_rate > 0 and nearest < len(time):
            transition(buffers.spare, dynamics, buffers.trace, states, time, nearest, time[m], backwards)
            target = states[m] if dynamics.own_target else timeline.gamma[m]
            train(net, buffers.trace, buffers.spare, target, dynamics.learning_rate, dynamics.regularization)


@helper
def share_of_pi(out: Array, dynamics: Dynamics, buffers: InferenceBuffers, timeline: Timeline) -> None:
    """Set `out` to a timeline's term of eq. 26: the mean gamma of the L points before its first."""
    order = len(buffers.trace.gates)
    real_points = min(order, len(timeline.time))
    beta = buffers.opening_beta[: order + real_points]
    time = buffers.opening_time[: order + real_points]
    for m in range(real_points):
        time[order + m] = timeline.time[m]
        assign(beta[order + m], timeline.beta[m])
    gamma = buffers.spare
    fill(out, 0)
    for m in range(order - 1, -1, -1):
        time[m] = timeline.time[0] - TAU
        transition(beta[m], dynamics, buffers.trace, beta, time, m + 1, time[m], BACKWARDS)
        normalized_product(gamma, beta[m], dynamics.ends[PI], dynamics.ends[UNIFORM])  # eq. 13
        add_scaled(out, 1 / order, gamma)


@helper
def revise_pi(
    dynamics: Dynamics, buffers: InferenceBuffers, timeline: Timeline, share: Array, total: Array
) -> None:
    """Eq. 26: work out one timeline's `share` again, swap it in the `total` of all, and normalize that."""
    add_scaled(total, -1, share)
    share_of_pi(share, dynamics, buffers, timeline)
    add_scaled(total, 1, share)
    uniform = dynamics.ends[UNIFORM]
    normalized_product(dynamics.ends[PI], total, uniform, uniform)

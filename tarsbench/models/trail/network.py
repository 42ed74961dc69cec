"""How the signals of a shortlist become scores, and how that is learned.

    score = mix @ signals + output @ relu(hidden @ signals + bias)

`mix` and `bias` are linear in the context. The first term alone picks the shortlist.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.lanes import get_lanes, maximum, set_lanes
from tarsbench.models.compiled.linalg import add_outer, dot, lane_starts, pad, padded_zeros, vecmat
from tarsbench.models.trail.arithmetic import BLOCK, combine, to_softmax
from tarsbench.models.trail.context import context_size

float32 = np.float32

SHORTLIST = BLOCK
LEFT_OUT = -1e30  # the score of a place that holds no item, or one that is not on offer

# Each weight is stored four times. Lists are made with a running mean, which is steadier than the value.
VALUE, MEAN, GRADIENT, SQUARES = range(4)
MEAN_SHARE = 0.05  # the mean spans about this share of all steps
SQUARES_KEPT = 0.999
START_SQUARES = 0.01


@record("TrailWeights")
class Weights(NamedTuple):
    mix: Array  # (context, signals)
    bias: Array  # (context, units)
    hidden: Array  # (units, signals)
    output: Array  # (1, units)


class NetworkWork(NamedTuple):
    mix: Array  # (signals,)
    bias: Array  # (units,)
    units: Array  # (units, SHORTLIST)
    sums: Array  # (SHORTLIST,): the first term
    scores: Array  # (SHORTLIST,)


def start_weights(rng: np.random.Generator, start_mix: Array, units: int, networks: int) -> Weights:
    """The weights of several networks. Each array has two more axes in front: the network and the copy."""
    n_signals = len(start_mix)
    n_context = context_size(n_signals)
    mix = np.zeros((networks, n_context, n_signals))
    mix[:, 0] = start_mix  # the context starts with a 1
    values = Weights(
        mix=mix,
        bias=rng.normal(0, 0.1, (networks, n_context, units)),
        hidden=rng.normal(0, 0.3, (networks, units, n_signals)),
        output=rng.normal(0, 0.05, (networks, 1, units)),
    )
    return Weights._make(pad(np.stack([value, value, 0 * value, 0 * value], axis=1)) for value in values)


def network_work(n_signals: int, units: int) -> NetworkWork:
    sums, scores = padded_zeros(2, SHORTLIST)
    return NetworkWork(
        padded_zeros(n_signals), padded_zeros(units), padded_zeros(units, SHORTLIST), sums, scores
    )


@inline
def copy_of(all_weights: Weights, network: int, copy: int) -> Weights:
    mix, bias, hidden, output = all_weights
    return Weights(mix[network, copy], bias[network, copy], hidden[network, copy], output[network, copy])


@helper
def forward(work: NetworkWork, weights: Weights, context: Array, signals: Array, count: int) -> None:
    """Score the first `count` columns of `signals`, which has shape (signals, SHORTLIST)."""
    vecmat(work.mix, context, weights.mix)
    vecmat(work.bias, context, weights.bias)
    combine(work.sums, work.mix, signals)
    for unit in range(len(work.units)):
        row = work.units[unit]
        combine(row, weights.hidden[unit], signals)
        for k in lane_starts(row):
            set_lanes(row, k, maximum(get_lanes(row, k) + work.bias[unit], 0))
    combine(work.scores, weights.output[0], work.units)
    for place in range(SHORTLIST):
        if place >= count:
            work.sums[place] = LEFT_OUT
        work.scores[place] += work.sums[place]


@helper
def backward(
    gradient: Weights, work: NetworkWork, weights: Weights, context: Array, signals: Array, gains: Array
) -> None:
    """After `forward`, add the gradient of `gains @ log softmax`: of the sums for `mix`, else the scores."""
    to_errors(work.sums, gains)
    add_mix_gradient(gradient, work, context, signals, work.sums)

    errors = work.scores
    to_errors(errors, gains)
    for unit in range(len(work.units)):
        row = work.units[unit]
        gradient.output[0, unit] += dot(row, errors)
        total = float32(0)
        for place in range(SHORTLIST):
            row[place] = errors[place] * weights.output[0, unit] * (row[place] > 0)
            total += row[place]
        work.bias[unit] = total
        for signal in range(len(signals)):
            gradient.hidden[unit, signal] += dot(row, signals[signal])
    add_outer(gradient.bias, 1, context, work.bias)


@helper
def to_errors(scores: Array, gains: Array) -> None:
    """Turn `scores` into the gradient of `gains @ log softmax(scores)`."""
    to_softmax(scores)
    total = float32(0)
    for gain in gains:
        total += gain
    for k in range(len(scores)):
        scores[k] = gains[k] - total * scores[k]


@helper
def add_mix_gradient(
    gradient: Weights, work: NetworkWork, context: Array, signals: Array, errors: Array
) -> None:
    for signal in range(len(signals)):
        work.mix[signal] = dot(errors, signals[signal])
    add_outer(gradient.mix, 1, context, work.mix)


@helper
def step(all_weights: Weights, network: int, steps: int, rate: float, decay: float) -> None:
    """Follow the gradient as RMSProp does, and clear it. All but `mix` shrink by `decay` times the rate."""
    towards_value = float32(min(1 / (MEAN_SHARE * steps), 1))
    for layer in range(len(all_weights)):
        copies = all_weights[layer][network]
        shrink = float32(decay if layer else 0)
        for row in range(copies.shape[1]):
            value, mean = copies[VALUE, row], copies[MEAN, row]
            gradient, squares = copies[GRADIENT, row], copies[SQUARES, row]
            for k in range(len(value)):
                squares[k] = max(
                    squares[k] * float32(SQUARES_KEPT) + gradient[k] ** 2, float32(START_SQUARES)
                )
                value[k] += float32(rate) * (gradient[k] / np.sqrt(squares[k]) - shrink * value[k])
                mean[k] += towards_value * (value[k] - mean[k])
                gradient[k] = 0

"""Random numbers, and quick arithmetic on padded rows."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.lanes import LANES, broadcast, get_lanes, max_lanes, maximum, set_lanes
from tarsbench.models.compiled.linalg import lane_starts

float32 = np.float32
uint64 = np.uint64

BLOCK = 4 * LANES  # rows of items are padded to a multiple of this

# The bits of a float32, read as an integer, rise evenly with its logarithm, to within 0.06.
BITS_OF_ONE = 127 << 23
BITS_PER_NAT = (1 << 23) / np.log(2)
NATS = 3  # logarithms are divided by this, which brings a signal that spans decades near 1
LOWEST_EXPONENT = -40  # far above the subnormal numbers, which are slow


@inline
def uniform(chance: Array) -> float:
    """A number from 0 up to 1, by SplitMix64. `chance` holds its one uint64, so a saved model resumes it."""
    chance[0] += uint64(0x9E3779B97F4A7C15)
    mixed = chance[0]
    mixed = (mixed ^ (mixed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    return (mixed >> uint64(11)) / 2.0**53


@inline
def random_below(chance: Array, stop: int) -> int:
    return int(uniform(chance) * stop)


@helper
def to_log(row: Array, floor: float) -> None:
    """row[:] = log(1 + row / floor) / NATS, roughly."""
    scale = float32(1 / floor)
    for k in range(len(row)):
        bits = float32(row[k] * scale + float32(1)).view(np.int32)
        row[k] = float32(np.int32(bits - BITS_OF_ONE)) * float32(1 / BITS_PER_NAT / NATS)


@helper
def to_softmax(row: Array) -> None:
    """row[:] = exp(row) / sum(exp(row)), roughly."""
    top = highest(row)
    total = float32(0)
    for k in range(len(row)):
        exponent = max(row[k] - top, float32(LOWEST_EXPONENT))
        row[k] = np.int32(np.int32(exponent * float32(BITS_PER_NAT)) + BITS_OF_ONE).view(float32)
        total += row[k]
    for k in range(len(row)):
        row[k] *= float32(1) / total


@inline
def highest(row: Array) -> float:
    top = broadcast(-np.inf)
    for k in lane_starts(row):
        top = maximum(top, get_lanes(row, k))
    return max_lanes(top)


@inline
def combine(out: Array, weights: Array, rows: Array) -> None:
    """out[:] = weights[: len(rows)] @ rows, for whole blocks. Four sums at once keep the processor busy."""
    for j in range(0, len(out) - BLOCK + 1, BLOCK):
        first = second = third = fourth = broadcast(0)
        for k in range(len(rows)):
            first += weights[k] * get_lanes(rows[k], j)
            second += weights[k] * get_lanes(rows[k], j + LANES)
            third += weights[k] * get_lanes(rows[k], j + 2 * LANES)
            fourth += weights[k] * get_lanes(rows[k], j + 3 * LANES)
        set_lanes(out, j, first)
        set_lanes(out, j + LANES, second)
        set_lanes(out, j + 2 * LANES, third)
        set_lanes(out, j + 3 * LANES, fourth)

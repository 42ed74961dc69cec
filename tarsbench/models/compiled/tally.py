"""A tally: an array of two numbers, a sum and a count, from which a running mean follows."""

from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline

SUM, COUNT = range(2)


@inline
def add_to_tally(tally: Array, value: float) -> None:
    tally[SUM] += value
    tally[COUNT] += 1


@inline
def tally_mean(tally: Array) -> float:
    """The mean of the values so far, or 0 before any."""
    return tally[SUM] / max(tally[COUNT], 1)

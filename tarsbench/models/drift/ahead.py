"""Random numbers that are drawn ahead of their use, so that any thread may then use any of them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import ndarray as Array
from numpy.random import Generator
from numpy.typing import DTypeLike

from tarsbench.models.compiled.jit import kernel

# The entries that one generator fills, in about 20 ms. A longer array would keep the other threads waiting.
LONGEST_RUN = 2**21
SEEDS = 2**63

Job = Callable[[], object]


class DrawnAhead:
    """Gives out arrays of random numbers. They are empty until `jobs` have run, and new each time after.

    Args:
        rng: It fills the arrays in the order in which they were given out. A long array is cut into pieces,
            for each of which it seeds another generator.
    """

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._in_order: list[Job] = []
        self._in_any_order: list[Job] = []

    def normals(self, *shape: int) -> Array:
        """Standard normal numbers."""
        return self._long_array(_fill_normals, math.prod(shape), np.float32).reshape(shape)

    def few_normals(self, *shape: int) -> Array:
        """The same from NumPy, which takes longer for each number, but less for each call."""
        out = np.empty(shape)
        self._in_order.append(partial(self._rng.standard_normal, out=out))
        return out

    def exponentials_and_uniforms(self, count: int) -> Array:
        """(count, 2): in each row, a standard exponential number and one from 0 to 1."""
        return self._long_array(_fill_exponentials_and_uniforms, count, np.dtype((np.float32, 2)))

    def gammas(self, shapes: Array) -> Array:
        """A gamma number of scale 1 for each of `shapes`."""
        out = np.empty(len(shapes))
        self._in_order.append(partial(self._rng.standard_gamma, shapes, out=out))
        return out

    @property
    def jobs(self) -> list[Job]:
        """Together they fill all the arrays. They may run side by side."""
        return [self._fill_in_order, *self._in_any_order]

    def _long_array(self, fill: Callable[[Array, Generator], None], length: int, dtype: DTypeLike) -> Array:
        out = np.empty(length, dtype)
        if length <= LONGEST_RUN:
            self._in_order.append(partial(fill, out, self._rng))
        else:
            for piece in np.split(out, range(LONGEST_RUN, length, LONGEST_RUN)):
                own_rng = np.random.default_rng(self._rng.integers(SEEDS))
                self._in_any_order.append(partial(fill, piece, own_rng))
        return out

    def _fill_in_order(self) -> None:
        for fill in self._in_order:
            fill()


@kernel
def _fill_normals(out: Array, rng: Generator) -> None:
    for n in range(len(out)):
        out[n] = rng.standard_normal()


@kernel
def _fill_exponentials_and_uniforms(out: Array, rng: Generator) -> None:
    for n in range(len(out)):
        out[n, 0] = rng.standard_exponential()
        out[n, 1] = rng.random()

"""The dot products of a few vectors with many, on any number of threads with the same result."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.threads import in_ranges
from tarsbench.models.compiled.jit import kernel
from tarsbench.models.compiled.lanes import LANES, broadcast, get_lanes, set_lanes
from tarsbench.models.compiled.linalg import padded_zeros

PANELS_AT_ONCE = 32  # they stay in the processor's cache while all the few vectors pass
LEAST_PRODUCTS = 40_000_000  # of two numbers: about a millisecond's work, which is worth a thread


class Panels:
    """Many vectors in the order in which a product reads them. BLAS would rearrange them for each product.

    Attributes:
        starts: Shape (panels,): each panel's first of `LANES` vectors. The last two panels may overlap.
        numbers: Shape (panels, length, LANES): each panel's vectors, side by side.
    """

    def __init__(self, vectors: Array) -> None:
        self.count, length = vectors.shape
        self.starts = np.minimum(np.arange(0, self.count, LANES), max(self.count - LANES, 0))
        self.numbers = padded_zeros(len(self.starts), length, LANES)
        for lane in range(min(LANES, self.count)):
            self.numbers[:, :, lane] = vectors[self.starts + lane]

    def dot_products(self, few: Array) -> Array:
        """``few @ vectors.T``"""
        out = np.empty((len(few), max(self.count, LANES)), np.float32)

        def fill(first: int, stop: int) -> None:
            _fill_products(out, few, self.numbers[first:stop], self.starts[first:stop])

        in_ranges(fill, np.full(len(self.starts), few.size * LANES), LEAST_PRODUCTS)
        return out[:, : self.count]


@kernel
def _fill_products(out: Array, few: Array, panels: Array, starts: Array) -> None:
    last = len(few) - 1
    for first in range(0, len(panels), PANELS_AT_ONCE):
        # Four vectors at a time keep the processor busy. The last one fills any spare places.
        for a in range(0, len(few), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for panel in range(first, min(first + PANELS_AT_ONCE, len(panels))):
                of_a = of_b = of_c = of_d = broadcast(0)
                for k in range(few.shape[1]):
                    numbers = get_lanes(panels[panel, k], 0)
                    of_a += few[a, k] * numbers
                    of_b += few[b, k] * numbers
                    of_c += few[c, k] * numbers
                    of_d += few[d, k] * numbers
                set_lanes(out[a], starts[panel], of_a)
                set_lanes(out[b], starts[panel], of_b)
                set_lanes(out[c], starts[panel], of_c)
                set_lanes(out[d], starts[panel], of_d)

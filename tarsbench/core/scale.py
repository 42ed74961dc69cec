"""The rating scale and its levels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

MAX_LEVELS = 21
BINS = 11


@dataclass(frozen=True)
class Scale:
    """`count` evenly spaced levels from `low` to `high`. A continuous rating counts as its nearest level.

    >>> Scale.of(np.array([1.0, 2.5, 5.0])).count
    9
    """

    low: float
    high: float
    count: int
    continuous: bool = False

    @classmethod
    def of(cls, values: np.ndarray, bounds: tuple[float, float] | None = None) -> Self:
        """The even grid that holds `values`: whole steps, half steps, or the coarsest that fits."""
        seen = np.unique(values)
        low, high = map(float, bounds or (seen[0], seen[-1]))
        if low == high:
            return cls(low, high, 1)
        for steps in (high - low, 2 * (high - low), *range(1, MAX_LEVELS)):
            if len(seen) - 1 <= steps < MAX_LEVELS and steps == round(steps):
                position = (seen - low) / (high - low) * steps
                if np.abs(position - np.rint(position)).max() < 1e-6:
                    return cls(low, high, round(steps) + 1)
        return cls(low, high, BINS, continuous=True)

    @property
    def levels(self) -> np.ndarray:
        return np.linspace(self.low, self.high, self.count)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def level(self, values: np.ndarray) -> np.ndarray:
        """The index of each value's nearest level."""
        position = (self.to_stars(values) + 2) / 4 * (self.count - 1)
        return np.rint(position).clip(0, self.count - 1).astype(np.int64)

    def to_stars(self, values: Any) -> Any:
        """Map the scale onto -2 to 2, where one unit is a star of five, so that defaults suit any scale."""
        return (values - self.middle) * (4 / (self.high - self.low or 1))

    def from_stars(self, stars: Any) -> Any:
        return self.middle + np.asarray(stars, np.float64) * ((self.high - self.low) / 4)

    def __str__(self) -> str:
        kind = f"continuous, {self.count} bins" if self.continuous else f"{self.count} levels"
        return f"{self.low:g} to {self.high:g} ({kind})"

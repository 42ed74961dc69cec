"""How a model's time divides between learning and answering."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    """In seconds. A model's own loop does both in one call, so its time is one figure: `stream`."""

    fit: float = 0.0  # fits and updates
    predict: float = 0.0
    stream: float = 0.0

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.fit + other.fit, self.predict + other.predict, self.stream + other.stream)

"""What a model answered about the scored rows of a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Predictions
from tarsbench.core.timing import Timing

NOT_IN_LIST = 0  # the rank of an item that is not in the catalogue yet


class Rankings(NamedTuple):
    ranks: Array  # (ranked events,): where each event's item stood in its list, from 1
    top: Array  # (lists, length): the first items of each list, if any were kept


@dataclass(frozen=True, eq=False)
class Answers:
    """The predictions or the rankings are None where that question was not asked."""

    predictions: Predictions | None = None
    rankings: Rankings | None = None
    timing: Timing | None = None

    def arrays(self) -> dict[str, Array]:
        arrays = {} if self.rankings is None else self.rankings._asdict()
        if self.predictions is not None:
            arrays |= vars(self.predictions)
        if self.timing is not None:
            arrays["timing"] = np.array([astuple(self.timing)])  # a row, so that joined parts add up
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        predictions = Predictions(arrays["mean"], arrays.get("probabilities")) if "mean" in arrays else None
        rankings = Rankings(arrays["ranks"], arrays["top"]) if "ranks" in arrays else None
        timing = Timing(*arrays["timing"].sum(0).tolist()) if "timing" in arrays else None
        return cls(predictions, rankings, timing)

    @classmethod
    def join(cls, parts: Sequence["Answers"]) -> Self:
        """One part after another, with what all of them have."""
        arrays = [part.arrays() for part in parts]
        if len(parts) == 1:
            return cls.from_arrays(arrays[0])
        shared = set(arrays[0]).intersection(*arrays)
        return cls.from_arrays({name: np.concatenate([own[name] for own in arrays]) for name in shared})

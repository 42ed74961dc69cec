"""The neighbourhood models: TWCF over items, and `user-cf` and `time-cf` over users."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from tarsbench.core.model import ModelParams
from tarsbench.models.neighbours.base import Neighbourhood


class NeighbourParams(ModelParams):
    """The parameters that all neighbourhood models have."""

    neighbours: PositiveInt | None = Field(
        50, description="How many of the most similar to use; null for all"
    )
    shrinkage: NonNegativeFloat = Field(15, description="Scales a correlation of n pairs by n / (n + this)")
    centred: bool = Field(True, description="Average deviations from means, not raw ratings")
    memory_mib: NonNegativeFloat = Field(
        900, description="Budget for keeping similarities between calls; changes only the speed"
    )
    max_pairs: PositiveFloat = Field(1e11, description="Refuse a job that would visit more pairs of ratings")


class TWCF(Neighbourhood):
    """Time weight collaborative filtering (Ding and Li, 2005).

    Averages the user's ratings of other items, each weighted by the items' Pearson correlation and by
    ``exp(-decay * age in days)``.
    """

    class Params(NeighbourParams):
        decay: NonNegativeFloat = Field(3e-4, description="Lambda: the weight's decay for each day of age")

    needs_time = True


class UserCF(Neighbourhood):
    """User-based collaborative filtering: mean-centred ratings of the most correlated users."""

    Params = NeighbourParams
    by_user = True


class TimeCF(UserCF):
    """`user-cf` with exponential time weights: our stand-in for TC-PR's undefined "time-aware CF"."""

    class Params(NeighbourParams):
        decay: NonNegativeFloat = Field(3e-4, description="The weight's decay for each day of age")

    needs_time = True

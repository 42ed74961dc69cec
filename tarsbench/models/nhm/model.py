"""`nhm`: the recommender of the paper's section 3."""

from typing import Annotated, Literal

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from tarsbench.core.errors import ConfigError, Diverged, unknown
from tarsbench.core.interactions import Queries, Ratings
from tarsbench.core.units import SECOND, SECONDS_PER_MINUTE
from tarsbench.models.compiled.linalg import pad, padded_zeros
from tarsbench.models.compiled.online import CompiledModel
from tarsbench.models.compiled.schedule import Schedule
from tarsbench.models.nhm.batch import PassInputs, PointRatings, group_by_point, new_pass_buffers, run_pass
from tarsbench.models.nhm.dynamics import DynamicsParams, new_dynamics
from tarsbench.models.nhm.emission import DENOMINATOR, FRACTION_PARTS, NUMERATOR, emission_table
from tarsbench.models.nhm.online import OnlineSettings, new_owner_buffers, run_schedule
from tarsbench.models.nhm.table import TimelineTable, empty_table, with_points, with_room

WHOLE_HISTORY = 2**40  # a lag beyond any timeline's length
GAP_SCALE = 0.2  # a network reads a gap of a minute as 0.14, and one of a year as 2.6
MIDDLE_LOGIT = 0.55  # of the first p. It gives 3.5 on a scale from 1 to 5, the mean of MovieLens
FIVE_STAR_TRIALS = 4  # N - 1 on the scale that the defaults suit
TypeCount = Annotated[int, Field(ge=1, le=256)]


class NHM(CompiledModel):
    """Neural higher-order hidden Markov model (Chen and Lin, 2019, section 3).

    Each user and item has a hidden type that changes over time, by networks that read its last L
    distributions. A rating is binomial, with a probability ``p[user type, item type]``.

    After a fit, `p` is that matrix, and `types` gives one user's or item's types over time.
    """

    class Params(DynamicsParams):
        user_types: TypeCount = Field(10, description="J: the number of user types")
        item_types: TypeCount = Field(10, description="K: the number of item types")
        time_unit: PositiveFloat = Field(60, description="Seconds in a time point")
        time_gaps: bool = Field(True, description="Whether the networks read the gaps between time points")
        iterations: PositiveInt = Field(12, description="Batch: passes over all users and items")
        examples: PositiveInt = Field(960, description="Batch: training examples for a network in each pass")
        temper: PositiveFloat = Field(0.7, description="Batch: the power of the evidence; the paper has 1")
        online_temper: PositiveFloat = Field(0.9, description="Online: the power of the evidence")
        lag: PositiveInt | Literal["all"] = Field(1, description="Online: time points to infer again")
        example_rate: float = Field(0.5, gt=0, le=1, description="Online: share of ratings that train")
        user_spread: NonNegativeFloat = Field(1.25, description="First p: logit range from harsh to generous")
        item_spread: NonNegativeFloat = Field(1.7, description="First p: the same from disliked to loved")
        p_noise: NonNegativeFloat = Field(0.07, description="First p: random part of each logit")
        p_weight: PositiveFloat = Field(
            20, description="Imaginary ratings that hold each p at its first value"
        )

    needs_time = True
    has_distribution = True
    _stored_as = {"p_sums": "sums"}

    @property
    def p(self) -> Array:
        """The paper's matrix p, of shape (user_types, item_types).

        ``p[j, k]`` is the rating that a user of type j is expected to give an item of type k, from 0 for the
        lowest to 1 for the highest. In the ratings' own units, it is ``low + p * (high - low)``.
        """
        given = self.given_scale
        working = self.scale
        if working == given:
            return self._working_p
        ratings = working.low + self._working_p * (working.high - working.low)
        return ((ratings - given.low) / (given.high - given.low)).clip(0, 1)

    def types(self, side: Literal["user", "item"], index: int) -> tuple[Array, Array]:
        """How one user's or item's type has changed: the paper's gamma.

        Args:
            side: "user" or "item".
            index: Its index in the ratings that the model has learned, which is not its id.

        Returns:
            Its time points as UTC datetimes, of shape (points,), and its distribution over types at each,
            of shape (points, types).

        Example:
            ``times, gamma = model.types("user", 0)``; then ``gamma.argmax(1)`` is the likeliest type at each.
        """
        if side not in ("user", "item"):
            raise ConfigError(unknown("side", side, ["user", "item"]))
        table = self.users if side == "user" else self.items
        points = table.history.start[index] + np.arange(table.history.count[index])
        times = (table.time[points] * self.params.time_unit * SECOND).astype("datetime64[ns]")
        return times, table.gamma[points, : table.dynamics.phi.types].astype(np.float64)

    @property
    def _working_p(self) -> Array:
        """The matrix p on the working scale (eq. 25)."""
        padded = self.p_sums[NUMERATOR] / self.p_sums[DENOMINATOR]
        return padded[:, : self.params.item_types].astype(np.float64)

    @property
    def _lag(self) -> int:
        return WHOLE_HISTORY if self.params.lag == "all" else min(self.params.lag, WHOLE_HISTORY)

    @property
    def _trials(self) -> int:
        """The binomial's N - 1."""
        return self.scale.count - 1

    def _power(self, temper: float) -> np.float32:
        """The power of the evidence. It undoes the binomial's claim that finer levels tell more."""
        return np.float32(temper * FIVE_STAR_TRIALS / max(self._trials, FIVE_STAR_TRIALS))

    def _start(self) -> None:
        params = self.params
        self.users = self._empty_table(params.user_types, partner_types=params.item_types)
        self.items = self._empty_table(params.item_types, partner_types=params.user_types)
        self.p_sums = padded_zeros(FRACTION_PARTS, params.user_types, params.item_types)
        self.p_sums[DENOMINATOR] = params.p_weight * max(self._trials, 1)
        self.p_sums[NUMERATOR] = self.p_sums[DENOMINATOR] * pad(self._first_p())

    def _empty_table(self, types: int, partner_types: int) -> TimelineTable:
        params = self.params
        gap_scale = GAP_SCALE if params.time_gaps else 0.0
        dynamics = new_dynamics(self.rng, params, types, gap_scale, params.time_unit / SECONDS_PER_MINUTE)
        return empty_table(dynamics, partner_types, max_recent=self._lag + params.order)

    def _first_p(self) -> Array:
        """A p whose user types run from harsh to generous, and whose item types from disliked to loved."""
        params = self.params
        generous = np.linspace(-params.user_spread, params.user_spread, params.user_types)
        loved = np.linspace(-params.item_spread, params.item_spread, params.item_types)
        noise = self.rng.normal(0, params.p_noise, (params.user_types, params.item_types))
        logits = MIDDLE_LOGIT + generous[:, None] + loved + noise
        return 1 / (1 + np.exp(-logits))

    def _reserve(self, ratings: Ratings) -> None:
        self.users = with_room(self.users, ratings.user)
        self.items = with_room(self.items, ratings.item)

    def _fit(self, ratings: Ratings) -> None:
        """BatchLearning, of Algorithm 2."""
        level = self.scale.level(ratings.value).astype(np.int8)
        time = np.floor(ratings.seconds / self.params.time_unit)
        self.users, user_point = with_points(self.users, ratings.user, time)
        self.items, item_point = with_points(self.items, ratings.item, time)
        by_user = group_by_point(user_point, level, partner_point=item_point)
        by_item = group_by_point(item_point, level, partner_point=user_point)

        imaginary_sums = self.p_sums.copy()
        levels = np.arange(self.scale.count)[:, None, None]
        for _ in range(self.params.iterations):
            emission = emission_table(self._working_p, self.scale.count)
            self._run_pass(self.users, by_user, self.items, emission.transpose(0, 2, 1))
            type_counts = self._run_pass(self.items, by_item, self.users, emission)
            # eq. 25
            self.p_sums[NUMERATOR] = imaginary_sums[NUMERATOR] + (levels * type_counts).sum(0)
            trials = (self._trials * type_counts).sum(0, dtype=np.float64)
            self.p_sums[DENOMINATOR] = imaginary_sums[DENOMINATOR] + trials
            if not np.isfinite(self.p_sums).all():
                raise Diverged

    def _run_pass(
        self, table: TimelineTable, ratings: PointRatings, partners: TimelineTable, emission: Array
    ) -> Array:
        """Visit one side's owners in a random order. Return the `type_counts` of `run_pass`."""
        params = self.params
        owners = self.rng.permutation(np.flatnonzero(table.history.count))
        example_visits = self.rng.integers(len(owners), size=params.examples)
        inputs = PassInputs(
            owners=owners,
            example_counts=np.bincount(example_visits, minlength=len(owners)),
            ratings=ratings,
            partner_gamma=partners.gamma,
            emission=pad(emission),
            power=self._power(params.temper),
        )
        type_counts = padded_zeros(*emission.shape)
        run_pass(type_counts, table, inputs, new_pass_buffers(table, params.order), self.rng)
        return type_counts

    def _run_kernel(self, schedule: Schedule, rows: Ratings | Queries) -> None:
        params = self.params
        settings = OnlineSettings(
            time_unit=float(params.time_unit),
            lag=self._lag,
            power=self._power(params.online_temper),
            example_rate=float(params.example_rate),
        )
        run_schedule(
            schedule,
            self.users,
            self.items,
            self.p_sums,
            settings,
            new_owner_buffers(self.users, params.order),
            new_owner_buffers(self.items, params.order),
            padded_zeros(self.scale.count, params.user_types, params.item_types),
            self.rng,
        )

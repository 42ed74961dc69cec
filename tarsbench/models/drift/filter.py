"""`drift-filter`: Drift, learned online by Kalman filters."""

import hashlib
from typing import Literal

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat

from tarsbench.core.interactions import Entities, Queries, Ratings
from tarsbench.core.model import ModelParams
from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.models.attributes import tags
from tarsbench.models.compiled.linalg import padded_zeros
from tarsbench.models.compiled.online import CompiledModel
from tarsbench.models.compiled.probit import even_cuts
from tarsbench.models.compiled.schedule import Schedule
from tarsbench.models.drift.beliefs import (
    BURST,
    FACTORS,
    HYPE,
    ITEM_BIAS,
    ITEM_ONES,
    KEPT_PER_RATING,
    MOOD,
    PRIOR_VARIANCE,
    STREAK,
    USER_BIAS,
    USER_ONES,
    WALK_PER_SECOND,
    BeliefTable,
    Newcomers,
    blank_belief,
    empty_table,
    find_newcomers,
    fixed_dynamics,
    set_drift,
    with_room,
)
from tarsbench.models.drift.context import CONTEXT_SIZE
from tarsbench.models.drift.kalman import FilterBuffers, FilterSettings, SharedTerms, run_schedule

SALTS = 2**62  # how many there are to draw from; each fits an int64
FITTED_AT_ONCE = 500_000  # ratings, which bounds the memory of a schedule
# The mean and the standard deviation of a byte that is uniform from 0 to 255.
BYTE_MEAN = 127.5
BYTE_DEVIATION = 73.9


class DriftFilter(CompiledModel):
    """Drift, learned online: a Kalman filter with a full covariance for each user and each item.

    Variances are in squared stars of a five-star scale, whatever the scale of the ratings.

    Attributes:
        users: The belief about each user's bias, drifts and factors, as a `BeliefTable`.
        items: The same for items.
        weights: (17, 16): the rows of the covariance of the context's weights, then their mean.
        cuts: (levels + 1,): the cut points between levels.
        overall: (2,): the mean latent rating, and the number of ratings.
        salt: The seed of the random vector that each attribute value has.
    """

    class Params(ModelParams):
        factors: int = Field(10, ge=0, le=250, description="Length of each latent vector")
        likelihood: Literal["ordinal", "gaussian"] = Field(
            "ordinal", description="Continuous ratings are always gaussian"
        )
        noise: PositiveFloat = Field(0.62, description="Variance of a rating's noise")
        user_noise_weight: PositiveFloat = Field(
            80, description="Imaginary ratings that hold a user's noise there"
        )
        item_noise_weight: PositiveFloat = Field(200, description="The same for an item")
        user_variance: NonNegativeFloat = Field(0.08, description="Prior variance of a user's bias")
        user_walk: NonNegativeFloat = Field(4e-5, description="Variance that it gains in a day")
        mood_variance: NonNegativeFloat = Field(0.011, description="Variance of a user's slow drift")
        mood_seconds: PositiveFloat = Field(6500, description="Its time constant")
        burst_variance: NonNegativeFloat = Field(0.017, description="Variance of a user's fast drift")
        burst_seconds: PositiveFloat = Field(55, description="Its time constant")
        streak_variance: NonNegativeFloat = Field(
            0.032, description="Variance of a drift that decays with each rating"
        )
        streak_ratings: PositiveFloat = Field(63, description="Its time constant, in ratings")
        follow_variance: NonNegativeFloat = Field(
            0.06, description="Of how strongly a user follows item biases"
        )
        item_variance: NonNegativeFloat = Field(0.4, description="Prior variance of an item's bias")
        item_walk: NonNegativeFloat = Field(1.4e-4, description="Variance that it gains in a day")
        hype_variance: NonNegativeFloat = Field(0.01, description="Variance of an item's drift")
        hype_seconds: PositiveFloat = Field(1e6, description="Its time constant")
        user_factor_variance: NonNegativeFloat = Field(0.5, description="Prior variance of a user's factors")
        item_factor_variance: NonNegativeFloat = Field(0.04, description="The same for an item")
        factor_walk: NonNegativeFloat = Field(
            1e-5, description="Variance that a user's factors gain in a day"
        )
        random_start: NonNegativeFloat = Field(0.007, description="Spread of a new item's factors")
        user_attributes: NonNegativeFloat = Field(
            0.05, description="How far attributes move a new user's factors"
        )
        item_attributes: NonNegativeFloat = Field(0.12, description="The same for an item")
        context_variance: NonNegativeFloat = Field(
            0.02, description="Prior variance of the context's weights"
        )
        partner_memory: float = Field(12, ge=1, description="Ratings that a profile of partners remembers")
        mean_rate: NonNegativeFloat = Field(1.25, description="How fast the overall mean is learned")
        context_walk: NonNegativeFloat = Field(
            6e-8, description="Variance that the weights gain with each rating"
        )
        cut_rate: NonNegativeFloat = Field(
            2, description="How fast the cut points between levels are learned"
        )

    needs_time = True
    has_distribution = True
    learns_cuts = True

    @property
    def _width(self) -> int:
        """The length of a vector: its biases and drifts, then its factors."""
        return FACTORS + self.params.factors

    def _start(self) -> None:
        self.users = empty_table(self._user_dynamics(), self._width)
        self.items = empty_table(self._item_dynamics(), self._width)
        self.weights = padded_zeros(CONTEXT_SIZE + 1, CONTEXT_SIZE)
        np.fill_diagonal(self.weights, self.params.context_variance)
        self.cuts = even_cuts(self.scale)
        self.overall = np.zeros(2)
        self.salt = int(self.rng.integers(SALTS))

    def _user_dynamics(self) -> Array:
        """How each place of a user's vector starts and moves."""
        params = self.params
        factors = slice(FACTORS, self._width)
        dynamics = fixed_dynamics(self._width, USER_ONES)
        set_drift(dynamics, MOOD, params.mood_variance, params.mood_seconds)
        set_drift(dynamics, BURST, params.burst_variance, params.burst_seconds)
        dynamics[PRIOR_VARIANCE, STREAK] = params.streak_variance
        dynamics[KEPT_PER_RATING, STREAK] = np.exp(-1 / params.streak_ratings)
        dynamics[PRIOR_VARIANCE, USER_BIAS] = params.user_variance
        dynamics[WALK_PER_SECOND, USER_BIAS] = params.user_walk / SECONDS_PER_DAY
        dynamics[PRIOR_VARIANCE, ITEM_BIAS] = params.follow_variance
        dynamics[PRIOR_VARIANCE, factors] = params.user_factor_variance
        dynamics[WALK_PER_SECOND, factors] = params.factor_walk / SECONDS_PER_DAY
        return dynamics

    def _item_dynamics(self) -> Array:
        """How each place of an item's vector starts and moves."""
        params = self.params
        factors = slice(FACTORS, self._width)
        dynamics = fixed_dynamics(self._width, ITEM_ONES)
        dynamics[PRIOR_VARIANCE, ITEM_BIAS] = params.item_variance
        dynamics[WALK_PER_SECOND, ITEM_BIAS] = params.item_walk / SECONDS_PER_DAY
        set_drift(dynamics, HYPE, params.hype_variance, params.hype_seconds)
        dynamics[PRIOR_VARIANCE, factors] = params.item_factor_variance
        return dynamics

    def _reserve(self, ratings: Ratings) -> None:
        self.users = with_room(self.users, ratings.n_users)
        self.items = with_room(self.items, ratings.n_items)

    def _fit(self, ratings: Ratings) -> None:
        self._reserve(ratings)
        for start in range(0, len(ratings), FITTED_AT_ONCE):
            super()._fit(ratings[start : start + FITTED_AT_ONCE])

    def _run_kernel(self, schedule: Schedule, rows: Ratings | Queries) -> None:
        new_users, new_items = self._newcomers(rows)
        shared = SharedTerms(
            weight_covariance=self.weights[:CONTEXT_SIZE],
            weight_mean=self.weights[CONTEXT_SIZE],
            cuts=self.cuts,
            overall=self.overall,
        )
        buffers = FilterBuffers(
            user=blank_belief(self._width),
            item=blank_belief(self._width),
            context=padded_zeros(CONTEXT_SIZE),
            weights_with_z=padded_zeros(CONTEXT_SIZE),
            probabilities=np.zeros(self.scale.count, np.float32),
        )
        settings = self._settings()
        run_schedule(
            schedule, self.users, self.items, new_users, new_items, shared, settings, buffers, self.rng
        )

    def _settings(self) -> FilterSettings:
        params = self.params
        return FilterSettings(
            noise=float(params.noise),
            user_noise_weight=float(params.user_noise_weight),
            item_noise_weight=float(params.item_noise_weight),
            cut_rate=float(params.cut_rate),
            partner_memory=float(params.partner_memory),
            mean_rate=float(params.mean_rate),
            context_walk=float(params.context_walk),
            random_start=float(params.random_start),
            ordinal=params.likelihood == "ordinal" and not self.scale.continuous,
        )

    def _newcomers(self, rows: Ratings | Queries) -> tuple[Newcomers, Newcomers]:
        """The priors of the new users in `rows`, and of the new items."""
        users = self._from_tags(self.users, rows.user, rows.users, self.params.user_attributes)
        items = self._from_tags(self.items, rows.item, rows.items, self.params.item_attributes)
        return users, items

    def _from_tags(self, table: BeliefTable, owner: Array, entities: Entities, deviation: float) -> Newcomers:
        """The priors of those in `owner` who have no rating yet.

        Like attributes give like factors, which have this standard `deviation`.
        """
        is_new, newcomers = find_newcomers(table, owner, len(entities))
        if is_new.any() and entities.attributes:
            directions = _tag_directions(tags(entities[is_new]), self.params.factors, self.salt)
            newcomers.means[:, FACTORS : self._width] = deviation * directions
        return newcomers


def _tag_directions(tag_lists: list[list[str]], length: int, salt: int) -> Array:
    """For each list of tags, a vector of unit variance: the scaled sum of one random vector for each tag.

    A tag's vector comes from a hash, so it is the same whenever the tag is met, and need not be saved.
    """
    numbers: dict[str, int] = {}
    occurrences = [numbers.setdefault(tag, len(numbers)) for tag_list in tag_lists for tag in tag_list]
    digests = b"".join(hashlib.shake_128(f"{salt} {tag}".encode()).digest(length) for tag in numbers)
    random_bytes = np.frombuffer(digests, np.uint8).reshape(len(numbers), length)
    vectors = (random_bytes - BYTE_MEAN) / BYTE_DEVIATION

    counts = np.array([len(tag_list) for tag_list in tag_lists])
    sums = np.zeros((len(tag_lists), length))
    np.add.at(sums, np.repeat(np.arange(len(tag_lists)), counts), vectors[occurrences])
    return sums / np.sqrt(counts.clip(1))[:, None]

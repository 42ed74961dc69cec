"""`drift-gibbs`: Drift, learned in batch by Gibbs sampling."""

from typing import Literal

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from tarsbench.core.interactions import Entities, Predictions, Queries, Ratings
from tarsbench.core.model import ModelParams
from tarsbench.core.threads import limited_threads
from tarsbench.core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE
from tarsbench.models.attributes import commonest, tags
from tarsbench.models.drift.features import (
    activity_feature,
    co_rating_features,
    era_features,
    stream_positions,
    tag_features,
)
from tarsbench.models.drift.posterior import (
    QueriedVectors,
    SidePosterior,
    add_drift,
    add_vectors,
    blank_weights,
    fill_levels,
    to_ticks,
)
from tarsbench.models.drift.prior import PriorRegression
from tarsbench.models.drift.sampler import INTERCEPT, Sampler
from tarsbench.models.working_scale import ScaledModel

# An age enters the context as age / (age + scale), once for each of these scales in seconds.
USER_AGE_SCALES = (5 * SECONDS_PER_MINUTE, SECONDS_PER_DAY, 90 * SECONDS_PER_DAY)
ITEM_AGE_SCALES = (30 * SECONDS_PER_DAY,)
LEAST_TAG_COUNT = 5  # a rarer tag has too few owners to learn from


class DriftGibbs(ScaledModel):
    """Drift, learned in batch: Bayesian matrix factorisation with drifting biases, by Gibbs sampling.

    The sizes of the drifts, the priors and the noise are all learned.

    Attributes:
        users: The posterior of the users' vectors, drifts and noise factors, as a `SidePosterior`.
        items: The same for items.
        effects: The weights of the context: a constant, then the user's and the item's ages.
        context_centre: (effects, 1): what is subtracted from the context.
        noise: The variance of the noise.
        cuts: (levels + 1,): the cut points between levels.
    """

    class Params(ModelParams):
        factors: int = Field(15, ge=0, le=250, description="Length of each latent vector")
        likelihood: Literal["ordinal", "gaussian"] = Field(
            "ordinal", description="Continuous ratings are always gaussian"
        )
        co_rating: NonNegativeInt = Field(128, description="Prior features from an SVD of who rated what")
        attributes: NonNegativeInt = Field(
            64, description="Prior features from the commonest attribute values"
        )
        user_drifts: tuple[PositiveFloat, ...] = Field(
            (30, 1800, 60 * SECONDS_PER_DAY), description="Time constants, in seconds"
        )
        item_drifts: tuple[PositiveFloat, ...] = Field(
            (180 * SECONDS_PER_DAY,), description="The same for items"
        )
        ages: bool = Field(True, description="Use when a user or item was first rated, and since how long")
        user_noise_weight: PositiveFloat = Field(
            30, description="Imaginary ratings that hold a user's noise to the mean"
        )
        item_noise_weight: PositiveFloat = Field(100, description="The same for an item")
        chains: PositiveInt = Field(3, description="Independent runs, whose samples are pooled")
        burn_in: NonNegativeInt = Field(15, description="Sweeps that each chain discards")
        blocks: PositiveInt = Field(7, description="Samples that it stores, each the mean of a block")
        block_sweeps: PositiveInt = Field(11, description="Sweeps in a block")

    learns_cuts = True
    _stored_as = {"context_centre": "centre"}

    @property
    def needs_time(self) -> bool:  # type: ignore[override]
        return bool(self.params.user_drifts or self.params.item_drifts or self.params.ages)

    def fit(self, ratings: Ratings) -> None:
        self.sample(ratings)

    @limited_threads(None)  # a library's sums would make the model depend on the number of threads
    def sample(self, ratings: Ratings) -> Sampler:
        """Fit, and return the sampler as its last chain left it."""
        sampler, context, user_vocabulary, item_vocabulary = self._prepare(ratings)
        sampler.run(context)
        self.cuts = sampler.cuts
        self.effects = sampler.mean_effects
        self.noise = sampler.mean_noise
        self.users = sampler.users.posterior(self.params.block_sweeps, user_vocabulary)
        self.items = sampler.items.posterior(self.params.block_sweeps, item_vocabulary)
        return sampler

    def _prepare(self, ratings: Ratings) -> tuple[Sampler, Array, dict[str, int], dict[str, int]]:
        """The sampler, the centred context, and each side's vocabulary. All else is freed before the run."""
        params = self.params
        ratings = self._adapt_to(ratings)
        ratings = ratings[np.lexsort((ratings.seconds, ratings.user))]
        self.ordinal = params.likelihood == "ordinal" and not self.scale.continuous and self.scale.count > 1

        user_co_rating, item_co_rating = co_rating_features(ratings, params.co_rating, self.rng)
        positions = stream_positions(ratings.seconds) if params.ages else None
        user_prior, user_vocabulary = self._prior(ratings.user, ratings.users, user_co_rating, positions)
        item_prior, item_vocabulary = self._prior(ratings.item, ratings.items, item_co_rating, positions)
        del user_co_rating, item_co_rating, positions
        sampler = Sampler(ratings, user_prior, item_prior, self.ordinal, params, self.rng)

        context = self._context(ratings.queries, sampler.users.first_time, sampler.items.first_time)
        self.context_centre = context.mean(1, keepdims=True)
        self.context_centre[INTERCEPT] = 0
        context -= self.context_centre
        return sampler, context, user_vocabulary, item_vocabulary

    def _prior(
        self, owner: Array, entities: Entities, co_rating: Array, positions: Array | None
    ) -> tuple[PriorRegression, dict[str, int]]:
        """The regression for one side's vectors, and the vocabulary of the tags among its features."""
        tag_lists = tags(entities)
        vocabulary = commonest(tag_lists, self.params.attributes, LEAST_TAG_COUNT)
        constant, tag_columns = np.hsplit(tag_features(tag_lists, vocabulary), [1])
        groups = [constant, tag_columns, activity_feature(owner), co_rating]
        if positions is not None:
            groups.append(era_features(owner, positions))
        return PriorRegression(groups, d=1 + self.params.factors), vocabulary

    def _context(self, queries: Queries, user_first_time: Array, item_first_time: Array) -> Array:
        """A constant, and how long the user and the item have been known: (effects, queries)."""
        rows = [np.ones(len(queries), np.float32)]
        if self.params.ages:
            seconds = queries.seconds
            rows += _ages(queries.user, seconds, user_first_time, USER_AGE_SCALES)
            rows += _ages(queries.item, seconds, item_first_time, ITEM_AGE_SCALES)
        return np.array(rows)

    def predict(self, queries: Queries) -> Predictions:
        mean, variance = self._latent_distribution(queries)
        probabilities = np.zeros((len(queries), self.scale.count), np.float32)
        expected_stars = np.zeros(len(queries))
        fill_levels(probabilities, expected_stars, mean, variance, self.cuts)
        return self._on_given_scale(expected_stars if self.ordinal else mean, probabilities)

    def _latent_distribution(self, queries: Queries) -> tuple[Array, Array]:
        """The mean and the variance of each query's latent rating z."""
        context = self._context(queries, self.users.first_time, self.items.first_time) - self.context_centre
        mean = (self.effects[:, None] * context).sum(0)
        user_noise_factor = self.users.noise_factor.take(queries.user, mode="clip")
        item_noise_factor = self.items.noise_factor.take(queries.item, mode="clip")
        variance = self.noise * (user_noise_factor * item_noise_factor)

        users = QueriedVectors(queries.user, _with_newcomers(self.users, queries.users), self.users.variance)
        items = QueriedVectors(queries.item, _with_newcomers(self.items, queries.items), self.items.variance)
        add_vectors(mean, variance, users, items, blank_weights(*users.vectors.shape[1:]))
        seconds = queries.seconds
        for side, owner in ((self.users, queries.user), (self.items, queries.item)):
            for drift in side.drifts:
                add_drift(mean, variance, drift, owner, to_ticks(seconds, drift.time_constant))
        return mean, variance


def _ages(owner: Array, seconds: Array, first_time: Array, scales: tuple[int, ...]) -> list[Array]:
    """On each scale, the time since each query's owner was first rated: 0 before that, and for a newcomer."""
    is_known = owner < len(first_time)
    age = np.where(is_known, seconds - first_time.take(owner, mode="clip"), 0).clip(0)
    return [(age / (age + scale)).astype(np.float32) for scale in scales]


def _with_newcomers(side: SidePosterior, entities: Entities) -> Array:
    """The side's vectors, followed by the prior mean of each later user or item in `entities`."""
    if len(entities) <= len(side.vectors):
        return side.vectors
    features = tag_features(tags(entities[len(side.vectors) :]), side.vocabulary)
    return np.vstack([side.vectors, np.einsum("ot,tbk->obk", features, side.tag_vectors)])

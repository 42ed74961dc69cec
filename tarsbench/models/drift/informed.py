"""The filter that goes on from the sampler's posterior, with the variances that the sampler has learned."""

import ctypes
import sys

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Queries, Ratings
from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.models.drift.beliefs import (
    FACTORS,
    ITEM_BIAS,
    ITEM_DRIFT_PLACES,
    ITEM_ONES,
    MEAN_ROW,
    PRIOR_VARIANCE,
    USER_BIAS,
    USER_DRIFT_PLACES,
    USER_ONES,
    WALK_PER_SECOND,
    BeliefTable,
    Newcomers,
    find_newcomers,
    fixed_dynamics,
    set_drift,
)
from tarsbench.models.drift.filter import DriftFilter
from tarsbench.models.drift.handover import Handover, OwnPrior, TagPrior, item_covariances
from tarsbench.models.drift.kalman import FilterSettings
from tarsbench.models.drift.posterior import BIAS, DriftPosterior

# The sampler's own findings stay as they are until it runs again.
FIXED_BY_THE_SAMPLER = {"mean_rate": 0, "cut_rate": 0, "random_start": 0}
NEW_ITEM_DOUBT = 2  # times the learned variance of an item's bias: new items differ more than known ones


class InformedFilter(DriftFilter):
    """A filter that begins with `take_over`, in place of `fit`.

    Attributes:
        noise: The variance of the noise.
        user_prior: The prior of the bias and the factors of a user with no rating yet.
        item_prior: The same for an item.
    """

    user_prior: OwnPrior | TagPrior
    item_prior: OwnPrior | TagPrior

    def take_over(self, handover: Handover, ratings: Ratings, weights: Array | None = None) -> None:
        """Go on from a sampler that has learned `ratings`, with the context's `weights` if there are any."""
        self._set_scale(handover.scale, ratings.scale)
        self._start()
        self.noise = handover.noise
        self.cuts = handover.cuts.copy()
        self.overall[:] = handover.intercept, 0
        # The replay's errors are those of ratings that were fitted, so the context must not learn from them.
        kept_weights = self.weights.copy() if weights is None else weights
        _give_back_freed_memory()
        self._replay_users(handover, ratings.in_time_order())
        self.weights[:] = kept_weights
        _give_back_freed_memory()
        self._release_items(handover, ratings)

        self.user_prior = handover.users.newcomers
        covariance = handover.items.newcomers.covariance.copy()
        covariance[BIAS, BIAS] *= NEW_ITEM_DOUBT
        self.item_prior = handover.items.newcomers._replace(covariance=covariance)

    def _replay_users(self, handover: Handover, ratings: Ratings) -> None:
        """Filter each user's history from its own prior, with the items held at their posterior means.

        That gives the covariance between a user's bias, drifts and factors, which the sampler does not keep.
        """
        users = handover.users
        items = handover.items
        _set_drifts(self.users.dynamics, USER_DRIFT_PLACES, users.drifts)
        self.user_prior = users.prior
        self.item_prior = OwnPrior(items.means, np.zeros_like(items.prior.covariance))
        self._fit(self._on_working_scale(ratings))
        # The sampler's factors are better, as they allow for what is unknown about the items.
        self.users.moments[: len(users.means), MEAN_ROW, FACTORS : self._width] = users.means[:, BIAS + 1 :]

    def _release_items(self, handover: Handover, ratings: Ratings) -> None:
        """Give the items their covariances and their drift, so that they learn again."""
        moments = self.items.moments[: len(handover.items.means)]
        places = self._places(ITEM_BIAS)
        for items, covariances in item_covariances(handover, ratings):
            moments[items, places[:, None], places] = covariances
        _set_drifts(self.items.dynamics, ITEM_DRIFT_PLACES, handover.items.drifts)
        for place, drift in zip(ITEM_DRIFT_PLACES, handover.items.drifts, strict=False):
            last_points = drift.starts[1:] - 1
            moments[:, MEAN_ROW, place] = drift.mean[last_points]
            moments[:, place, place] = drift.variance[last_points]

    def _user_dynamics(self) -> Array:
        """Only what the sampler has no term for."""
        dynamics = fixed_dynamics(self._width, USER_ONES)
        dynamics[PRIOR_VARIANCE, ITEM_BIAS] = self.params.follow_variance
        dynamics[WALK_PER_SECOND, USER_BIAS] = self.params.user_walk / SECONDS_PER_DAY
        return dynamics

    def _item_dynamics(self) -> Array:
        return fixed_dynamics(self._width, ITEM_ONES)

    def _settings(self) -> FilterSettings:
        return super()._settings()._replace(noise=self.noise)

    def _newcomers(self, rows: Ratings | Queries) -> tuple[Newcomers, Newcomers]:
        users = self._from_prior(self.users, rows.user, rows.users, self.user_prior, USER_BIAS)
        items = self._from_prior(self.items, rows.item, rows.items, self.item_prior, ITEM_BIAS)
        return users, items

    def _from_prior(
        self, table: BeliefTable, owner: Array, entities: Entities, prior: OwnPrior | TagPrior, bias: int
    ) -> Newcomers:
        """The priors of those in `owner` who have no rating yet. `bias` is the place of their bias."""
        is_new, newcomers = find_newcomers(table, owner, len(entities))
        places = self._places(bias)
        if is_new.any():
            newcomers.means[:, places] = prior.means_of(entities, is_new)
        newcomers.covariance[places[:, None], places] = prior.covariance
        return newcomers

    def _places(self, bias: int) -> Array:
        """Where the entries of a sampler's vector lie in a filter's."""
        return np.r_[bias, FACTORS : self._width]


def _give_back_freed_memory() -> None:
    """glibc keeps freed arrays for reuse, but a filter's tables do not fit in their gaps."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _set_drifts(dynamics: Array, places: tuple[int, ...], drifts: list[DriftPosterior]) -> None:
    for place, drift in zip(places, drifts, strict=False):
        set_drift(dynamics, place, drift.prior_variance[0], drift.time_constant)

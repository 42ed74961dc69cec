"""`drift`: the sampler and the filter as one online model."""

import operator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tarsbench.core.interactions import Predictions, Queries, Ratings
from tarsbench.core.model import Model
from tarsbench.core.state import State, export_state, import_state
from tarsbench.core.threads import in_parallel, limited_threads
from tarsbench.models.drift.beliefs import ITEM_DRIFT_PLACES, USER_DRIFT_PLACES
from tarsbench.models.drift.filter import SALTS, DriftFilter
from tarsbench.models.drift.gibbs import DriftGibbs
from tarsbench.models.drift.handover import Handover, fit_and_hand_over
from tarsbench.models.drift.informed import FIXED_BY_THE_SAMPLER, InformedFilter
from tarsbench.models.online import concatenated

LEAST_FOR_THREADS = 100_000  # ratings; the filters learn fewer in too short a time to gain


class Drift(Model):
    """Drift, by Gibbs sampling whenever the ratings have grown enough, and by Kalman filters in between.

    Right after `fit` it is `DriftGibbs`. It keeps all its ratings, in order to revisit them.

    Attributes:
        sampled: The ratings that the sampler last handed over.
        recent: Those learned since.
        gibbs: The sampler of `fit`, which answers until a further rating is learned. Then it is None.
        informed: The filter that goes on from the sampler, or None while there are too few ratings.
        plain: A `DriftFilter` that learns each rating once. It answers alone until there is `informed`.
    """

    class Params(DriftGibbs.Params):
        growth: PositiveFloat = Field(0.25, description="Share by which the ratings grow between revisits")
        least_gap: PositiveInt = Field(2000, description="Fewest ratings before a revisit, and between two")
        revisit_sweeps: PositiveInt = Field(85, description="Sweeps that a revisit's one chain keeps")
        revisit_co_rating: NonNegativeInt = Field(64, description="The most co_rating features that it uses")
        plain_share: float = Field(0.15, ge=0, le=1, description="Weight of drift-filter in an online answer")
        follow_variance: NonNegativeFloat = Field(
            0.05, description="Of how strongly a user follows item biases"
        )
        user_walk: NonNegativeFloat = Field(1e-4, description="Variance that a user's bias gains in a day")
        context_variance: NonNegativeFloat = Field(
            0.002, description="Prior variance of the context's weights"
        )
        context_walk: NonNegativeFloat = Field(6e-8, description="Variance that they gain with each rating")

        @model_validator(mode="after")
        def _check_drifts(self) -> Self:
            most_of_users = len(USER_DRIFT_PLACES)
            most_of_items = len(ITEM_DRIFT_PLACES)
            if len(self.user_drifts) > most_of_users or len(self.item_drifts) > most_of_items:
                raise ValueError(f"give at most {most_of_users} user_drifts and {most_of_items} item_drifts")
            return self

    gibbs: DriftGibbs | None
    informed: InformedFilter | None
    plain: DriftFilter
    _handover: Handover | None = None  # from `fit`, until the filters have started

    @property
    def needs_time(self) -> bool:  # type: ignore[override]
        return self._new_gibbs().needs_time

    @limited_threads(None)
    def fit(self, ratings: Ratings) -> None:
        self.gibbs = self._new_gibbs() if len(ratings) else None
        handover = fit_and_hand_over(self.gibbs, ratings) if self.gibbs else None
        self.recent = concatenated(ratings[:0], ratings.in_time_order())
        self.sampled = self.recent[:0]
        self.plain = self._new_plain(self.rng.integers(SALTS))
        self.informed = None
        self._handover = handover
        if handover is None:  # no sampler answers for them
            self.plain.fit(self.recent)

    def predict(self, queries: Queries) -> Predictions:
        if self.gibbs:
            return self.gibbs.predict(queries)
        return self._blend(*(part.predict(queries) for part in self._filters))

    def update(self, ratings: Ratings) -> None:
        """Learn further ratings, in the order given, and revisit the past wherever that falls due."""
        self._start_filters()
        done = 0
        while done < len(ratings):
            rows = ratings[done : done + self._rows_until_revisit]
            for part in self._filters:
                part.update(rows)
            self._remember(rows)
            done += len(rows)

    def stream(self, ratings: Ratings, starts: Array) -> Predictions:
        """For each group of rows, which begin at `starts`: predict it, then learn it."""
        self._start_filters()
        bounds = np.union1d([0, len(ratings)], starts)
        answers = [self.predict(ratings[:0].queries)]
        done = 0
        while done < len(ratings):
            reach = done if self.gibbs else done + self._rows_until_revisit
            groups = bounds[(done <= bounds) & (bounds <= reach)] - done
            if groups[-1] > 0:  # the filters can take these whole groups alone
                rows = ratings[done : done + groups[-1]]
                answers.append(self._blend(*(part.stream(rows, groups[:-1]) for part in self._filters)))
                self._remember(rows)
            else:  # the sampler answers the next group, or a revisit falls inside it
                rows = ratings[done : bounds[bounds > done][0]]
                answers.append(self.predict(rows.queries))
                self.update(rows)
            done += len(rows)
        return Predictions.join(answers)

    def _start_filters(self) -> None:
        """Let the filters learn what `fit` was given. That waits until now, as CL and TO never need them."""
        handover, self._handover = self._handover, None
        if handover is None:
            return
        ratings = self.recent
        jobs = [partial(self.plain.fit, ratings)]
        if len(ratings) >= self.params.least_gap:
            jobs.append(partial(self._inform, handover, ratings))
        with limited_threads(None):
            in_parallel(operator.call, jobs, most=2 if len(ratings) >= LEAST_FOR_THREADS else 1)

    @property
    def _filters(self) -> list[DriftFilter]:
        return [self.plain, self.informed] if self.informed else [self.plain]

    @property
    def _rows_until_revisit(self) -> int:
        gap = max(self.params.least_gap, int(self.params.growth * len(self.sampled)))
        return gap - len(self.recent)

    def _blend(self, plain: Predictions, informed: Predictions | None = None) -> Predictions:
        if informed is None:
            return plain
        assert plain.probabilities is not None and informed.probabilities is not None
        share = self.params.plain_share
        mean = informed.mean + share * (plain.mean - informed.mean)
        return Predictions(mean, (1 - share) * informed.probabilities + share * plain.probabilities)

    def _remember(self, ratings: Ratings) -> None:
        """Keep ratings that the filters have just learned, and revisit the past if that is now due."""
        self.gibbs = None
        self.recent = concatenated(self.recent, ratings)
        if self._rows_until_revisit == 0:
            self._revisit()

    def _revisit(self) -> None:
        """Sample all ratings afresh, in one chain."""
        ratings = concatenated(self.sampled, self.recent)
        co_rating = min(self.params.co_rating, self.params.revisit_co_rating)
        gibbs = self._new_gibbs(
            chains=1, blocks=1, block_sweeps=self.params.revisit_sweeps, co_rating=co_rating
        )
        with limited_threads(None):  # sums in another order would make the model depend on the machine
            self._inform(fit_and_hand_over(gibbs, ratings), ratings)

    def _inform(self, handover: Handover, ratings: Ratings) -> None:
        """Hand `ratings` over to a new filter. Only the context's weights outlive the old one."""
        weights = self.informed.weights if self.informed else None
        self.informed = self._new_informed()
        self.informed.take_over(handover, ratings, weights)
        self.sampled = ratings
        self.recent = ratings[:0]

    def _new_gibbs(self, **changes: Any) -> DriftGibbs:
        return DriftGibbs(self.rng, **self._params_of(DriftGibbs) | changes)

    def _new_informed(self) -> InformedFilter:
        return InformedFilter(**self._params_of(InformedFilter) | FIXED_BY_THE_SAMPLER)

    def _new_plain(self, seed: Any = 0) -> DriftFilter:
        return DriftFilter(seed, likelihood=self.params.likelihood)

    def _params_of(self, part: type[Model]) -> dict[str, Any]:
        """Those of our parameters that `part` has too."""
        return self.params.model_dump(include=set(part.Params.model_fields))

    def state(self) -> State:
        """Everything learned, with each part as its own state."""
        self._start_filters()
        parts = {"gibbs": self.gibbs, "informed": self.informed, "plain": self.plain}
        states = {name: tuple(part.state()) for name, part in parts.items() if part}
        # The parts' states are copies already, and the ratings are read-only.
        return export_state([self.rng, self.sampled, self.recent, states], copy=False)

    def restore(self, state: State) -> None:
        self.rng, self.sampled, self.recent, states = import_state(state)
        self._handover = None
        self.gibbs = self._new_gibbs() if "gibbs" in states else None
        self.informed = self._new_informed() if "informed" in states else None
        self.plain = self._new_plain()
        for name, part_state in states.items():
            getattr(self, name).restore(State(*part_state))

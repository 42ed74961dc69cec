"""The interfaces of a rating model and of a ranker."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tarsbench.core.errors import Diverged, ModelError
from tarsbench.core.interactions import Interactions, Predictions, Queries, Ratings
from tarsbench.core.requests import Requests
from tarsbench.core.scale import Scale
from tarsbench.core.settings import Settings
from tarsbench.core.state import State, export_state, import_state

SUM_TOLERANCE = 1e-3  # of a row of float32 probabilities


class ModelParams(Settings):
    """The base of a model's parameters: a pydantic model with a typed field and a default for each."""


class Learner(ABC):
    """What a `Model` and a `Ranker` share: parameters, a generator, and a state that can be saved."""

    Params: ClassVar[type[Any]] = ModelParams
    needs_time = False  # if so, data with no time is refused
    in_blocks = False  # if so, TOO calls `update` at the refit points, and not after each event
    _stored_as: ClassVar[dict[str, str]] = {}  # the names that saved files use for renamed attributes

    def __init__(self, rng: np.random.Generator | int = 0, /, **params: Any) -> None:
        self.rng = np.random.default_rng(rng)
        self.params: Any = self.Params.parse(params, f"parameters of {type(self).__name__}")

    def __repr__(self) -> str:
        params = getattr(self, "params", None)
        changed = params.model_dump(exclude_defaults=True) if isinstance(params, ModelParams) else {}
        return call_text(type(self).__name__, changed)

    @abstractmethod
    def fit(self, events: Any, /) -> None:
        """Learn from `events`, forgetting anything learned before."""

    def state(self) -> State:
        """A copy of everything learned, the generator included."""
        learned = {name: value for name, value in vars(self).items() if name != "params" and name[0] != "_"}
        stored = {self._stored_as.get(name, name): value for name, value in learned.items()}
        return export_state(stored, owner=type(self))

    def restore(self, state: State) -> None:
        """Become the model whose `state` this is."""
        self._drop_caches()
        names = {stored: name for name, stored in self._stored_as.items()}
        for stored, value in import_state(state, owner=type(self)).items():
            vars(self)[names.get(stored, stored)] = value

    def remarks(self, events: Interactions) -> list[str]:
        """What a user should be told about running this model on these events."""
        return []

    def _drop_caches(self) -> None:
        for name in [name for name in vars(self) if name[0] == "_"]:
            delattr(self, name)


class Model(Learner):
    """A rating predictor with typed parameters, which can be saved.

    A subclass defines `fit` and `predict`, and its parameters as a nested class `Params`. It learns online
    if it also defines `update`, and can then define `stream` for speed. Its public attributes are its saved
    state, and those that start with _ are caches. A `fit` with a second argument `validation` gets the
    protocol's validation part there, to stop early.

    Args:
        rng: A generator or a seed. It becomes `self.rng`, the model's only source of chance.
        **params: They are checked against `Params`, and become `self.params`.

    >>> class Constant(Model):
    ...     class Params(ModelParams):
    ...         shift: float = 0.0
    ...     def fit(self, ratings):
    ...         self.mean = ratings.value.mean()
    ...     def predict(self, queries):
    ...         return Predictions(np.full(len(queries), self.mean + self.params.shift))
    >>> Constant(shift=0.5)
    Constant(shift=0.5)
    """

    @abstractmethod
    def fit(self, ratings: Ratings) -> None:
        """Learn from `ratings`, forgetting anything learned before."""

    @abstractmethod
    def predict(self, queries: Queries) -> Predictions:
        """Answer each query on its own, changing nothing. A query may name a new user or item."""

    if TYPE_CHECKING:  # only some models have these; see `Traits`

        def update(self, ratings: Ratings) -> None:
            """Learn further ratings, in the order given."""

        def stream(self, ratings: Ratings, starts: np.ndarray) -> Predictions:
            """For each group of rows, which begin at `starts`: predict it, then learn it."""


class Ranker(Learner):
    """A model that orders the catalogue for a user, and needs no ratings.

    A subclass defines `fit` and `score_items`, and `update` if it learns online. Parameters and state are as
    in a `Model`. `self.seen` is the run's setting, "exclude" or "include". A ranker need not act on it, as
    the user's earlier items are taken out of the list for it.

    For speed in TOO, an online ranker may add `score_stream(events, requests, visible)`. It learns `events`,
    and returns the scores of each request r as they stood when just the first `visible[r]` were learned.
    One that reads only a user's latest events should set `history_limit`: its requests may then hold no more.
    One that can score an item from its attributes alone should set `scores_new_items`: the `items` of
    `recommend`'s requests may then go on beyond those that it has been shown.

    >>> class Counts(Ranker):
    ...     def fit(self, events):
    ...         self.counts = np.bincount(events.item)
    ...     def score_items(self, requests):
    ...         return np.tile(self.counts, (len(requests), 1))
    """

    seen = "exclude"
    history_limit: int | None = None
    scores_new_items = False

    @abstractmethod
    def fit(self, events: Interactions) -> None:
        """Learn from `events`, forgetting anything learned before. They need not be in time order."""

    @abstractmethod
    def score_items(self, requests: Requests) -> np.ndarray:
        """Scores with shape (requests, requests.n_items), the higher the better, changing nothing.

        Each row must depend on its own request alone. An item scored -inf comes last.
        """

    if TYPE_CHECKING:  # only some rankers have these; see `Traits`

        def update(self, events: Interactions) -> None:
            """Learn further events, in the order given."""

        def score_stream(self, events: Interactions, requests: Requests, visible: np.ndarray) -> np.ndarray:
            """Learn `events`, and score request r when just the first `visible[r]` of them are learned."""


ModelFactory = Callable[[np.random.Generator], Learner]


def call_text(name: str, params: dict[str, Any]) -> str:
    """`name(key=value, ...)` on one line."""
    arguments = ", ".join(f"{key}={value!r}" for key, value in params.items())
    return f"{name}({' '.join(arguments.splitlines())})"


def model_rng(seed: int, *key: int) -> np.random.Generator:
    """A generator for a model, independent of the split's `default_rng(seed)`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1, *key)))


def seed_of(rng: np.random.Generator) -> int:
    """The seed that `model_rng` was given."""
    return rng.bit_generator.seed_seq.entropy  # type: ignore[attr-defined]


def check_predictions(answer: Any, count: int, scale: Scale) -> Predictions:
    """A model's answer to `count` queries as `Predictions`, or a `ModelError` that says what is wrong."""
    given = Predictions.of(answer)
    # A copy, because a model may return a buffer that it goes on to change.
    mean = np.array(given.mean, np.float64)
    if mean.shape != (count,):
        raise ModelError(
            f"predict must return one number for each of {count} queries, not shape {mean.shape}"
        )
    if not np.isfinite(mean).all():
        raise Diverged("the model diverged: a prediction is not finite")
    if given.probabilities is None:
        return Predictions(mean)
    table = np.array(given.probabilities, np.float32)
    if table.shape != (count, scale.count):
        raise ModelError(f"probabilities must have shape {(count, scale.count)}, not {table.shape}")
    sums = table @ np.ones(scale.count, np.float32)
    if not ((table >= 0).all() and (np.abs(sums - 1) < SUM_TOLERANCE).all()):
        raise ModelError("each row of probabilities must be non-negative and sum to 1")
    return Predictions(mean, table)


def check_scores(answer: Any, requests: Requests) -> np.ndarray:
    """A ranker's answer as an array of floats, or a `ModelError` that says what is wrong."""
    scores = np.asarray(answer)
    shape = len(requests), requests.n_items
    if scores.shape != shape:
        given = scores.shape or f"a {type(answer).__name__}"
        raise ModelError(f"score_items must return a dense array of shape {shape}, not {given}")
    if scores.dtype != np.float32:
        scores = scores.astype(np.float64, copy=False)
    if not scores.max(initial=-np.inf) < np.inf:
        raise Diverged("the model diverged: a score is NaN or infinite")
    return scores

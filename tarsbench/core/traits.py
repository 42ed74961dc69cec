"""What a model can do and what it needs. No other code looks at a model's methods to find out."""

import inspect
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

from tarsbench.core.errors import ConfigError
from tarsbench.core.interactions import Interactions, Ratings

# Models in one column of a table train on the same events, within this fraction.
VALIDATION_FRACTION = 0.02


@dataclass(frozen=True)
class Traits:
    rates: bool  # it has `predict`
    ranks: bool  # it has `score_items`
    learns_online: bool  # it has `update`
    streams: bool  # it also has `stream`, which does a whole online protocol in one call
    streams_scores: bool  # it also has `score_stream`, the same for ranking
    in_blocks: bool  # it is updated at the refit points, and not after each event
    asks_for_validation: bool  # its `fit` has an argument `validation`
    validation_fraction: float  # the maximum fraction of its events that is held out for early stopping
    needs_time: bool
    history_limit: int | None  # a ranker reads no more than a user's last so many events
    filters_history: bool  # a ranker's `get_history_filter` describes the rows that it reads
    scores_new_items: bool  # a ranker can score an item that has attributes and no event
    is_users_own: bool

    def objection(self, events: Interactions) -> str | None:
        """Why the model cannot learn these events, in words that follow its name; or None."""
        if not self.ranks and not isinstance(events, Ratings):
            return "predicts ratings, and there is no rating column; set columns.rating, or use a ranker"
        if self.needs_time and events.time is None:
            return "needs time, and there is no time column"
        return None


def traits_of(model: Any) -> Traits:
    """The traits of a model, or of its class."""
    is_users_own = hasattr(model, "__wrapped__")  # inside its adapter
    model = getattr(model, "__wrapped__", model)
    cls = model if isinstance(model, type) else type(model)
    learns_online = hasattr(model, "update")
    return Traits(
        rates=hasattr(model, "predict"),
        ranks=hasattr(model, "score_items"),
        learns_online=learns_online,
        streams=learns_online and hasattr(model, "stream"),
        streams_scores=learns_online and hasattr(model, "score_stream"),
        in_blocks=learns_online and bool(getattr(model, "in_blocks", False)),
        asks_for_validation=_asks_for_validation(cls),
        validation_fraction=_get_validation_fraction(model),
        is_users_own=is_users_own,
        needs_time=bool(getattr(model, "needs_time", False)),
        history_limit=getattr(model, "history_limit", None),
        filters_history=_filters_history(cls),
        scores_new_items=bool(getattr(model, "scores_new_items", False)),
    )


def _get_validation_fraction(model: Any) -> float:
    fraction = getattr(model, "validation_fraction", VALIDATION_FRACTION)
    if isinstance(fraction, property):  # `model` is a class
        return VALIDATION_FRACTION
    if not isinstance(fraction, Real) or not 0 <= float(fraction) < 1:
        raise ConfigError(f"validation_fraction must be at least 0 and less than 1, not {fraction!r}")
    return float(fraction)


@lru_cache(maxsize=16)  # a stream asks for the traits at each event
def _asks_for_validation(cls: Any) -> bool:
    """An argument with a default of its own, as in `validation=0.1`, means something else."""
    argument = inspect.signature(cls.fit).parameters.get("validation") if hasattr(cls, "fit") else None
    return argument is not None and (argument.default is None or argument.default is argument.empty)


@lru_cache(maxsize=16)
def _filters_history(cls: Any) -> bool:
    """A subclass that overrides the scoring may read other rows, so it does not inherit the filter."""
    for base in cls.__mro__:
        if names := vars(base).keys() & {"get_history_filter", "score_items", "score_stream"}:
            return "get_history_filter" in names
    return False

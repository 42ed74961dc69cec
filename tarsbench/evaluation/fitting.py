"""Fit a model. One whose `fit` asks for validation events gets them apart from its training events."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Interactions
from tarsbench.core.traits import traits_of
from tarsbench.splits.plan import Plan


def fit_before(model: Any, plan: Plan, stop: int) -> None:
    """Fit on the rows before `stop`. Any validation events are cut from those, by the protocol's rule."""
    events = plan.events[:stop]
    traits = traits_of(model)
    if not traits.asks_for_validation:
        model.fit(events)
        return
    inner = plan.validation(replace(plan, score_from=stop, tuning_stop=stop)) if stop else plan.before(0)
    is_held_out = _select_validation_rows(inner, int(stop * traits.validation_fraction))
    fit_with_validation(model, events, inner.events[~is_held_out], inner.events[is_held_out])


def _select_validation_rows(validation_plan: Plan, max_count: int) -> Array:
    """Return a mask of shape (rows,) with at most `max_count` of the plan's validation rows.

    They are the last rows. Under leave-one-out they are those of a fixed random sample of users, since the
    last rows would remove the newest events from training.
    """
    events = validation_plan.events
    rows = np.arange(validation_plan.score_from or len(events), len(events))
    if validation_plan.lists_at_own_time and not validation_plan.online:
        user_priority = np.random.default_rng(0).random(events.n_users)
        rows = rows[np.argsort(user_priority[events.user[rows]], kind="stable")]
    is_held_out = np.zeros(len(events), bool)
    is_held_out[rows[::-1][:max_count]] = True
    return is_held_out


def fit_with_validation(
    model: Any, events: Interactions, training: Interactions, validation: Interactions
) -> None:
    """Both parts get the indexes and tables of `events`, so a network that is sized by one serves for all."""
    model.fit(_indexed_like(events, training), validation=_indexed_like(events, validation))


def _indexed_like(events: Interactions, part: Interactions) -> Interactions:
    user = _places(part.users, events.users)[part.user]
    item = _places(part.items, events.items)[part.item]
    return replace(part, user=user, item=item, users=events.users, items=events.items)


def _places(some: Entities, table: Entities) -> Array:
    return pd.Index(table.ids).get_indexer(some.ids)

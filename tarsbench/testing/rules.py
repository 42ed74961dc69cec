"""The rules of the contract. Each one's docstring is its name, and it raises an `AssertionError`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.errors import ModelError
from tarsbench.core.model import Learner, model_rng
from tarsbench.core.traits import traits_of
from tarsbench.evaluation.fitting import fit_before
from tarsbench.plugins.sandbox import seed_generators
from tarsbench.splits.holdout import RandomSplit, TimeSplit
from tarsbench.splits.online import OnlineSplit
from tarsbench.splits.plan import Plan
from tarsbench.testing.subject import Subject

SPACING = 37  # between the rows that are also asked about alone
FEW_ROWS = 30  # after which most users and items are still to come
TOLERANCE = 1e-4  # where the same float32 sums may be taken in another order


class Skip(Exception):
    """The rule does not apply to this model."""


def check_seeding(subject: Subject) -> None:
    """The same seed gives the same output"""
    _assert_same(subject.future(subject.fitted()), subject.future(subject.fitted()))


def check_purity(subject: Subject) -> None:
    """A call to score or predict changes nothing"""
    untouched = subject.future(subject.fitted())
    used = subject.fitted()
    subject.answers(used, subject.rows[: subject.half : -1], subject.half)
    _assert_same(subject.future(used), untouched)


def check_independence(subject: Subject) -> None:
    """No answer depends on the other queries in its batch"""
    model = subject.fitted()
    together = subject.answers(model, subject.rows, subject.half)
    some = subject.rows[::-SPACING]
    alone = [subject.answers(model, np.array([row]), subject.half) for row in some]
    _assert_same(np.vstack(alone), together[some], TOLERANCE)


def check_stream(subject: Subject) -> None:
    """The compiled stream equals one event at a time"""
    traits = traits_of(subject.create(model_rng(0)))
    if not (traits.streams or traits.streams_scores):
        raise Skip("the model has no `stream` or `score_stream`")
    for ties in ("sequential", "together"):
        plan = subject.plan(OnlineSplit, ties)
        _assert_same(subject.through(plan), subject.through(plan, may_stream=False), TOLERANCE)


def check_test_rows(subject: Subject) -> None:
    """Changing a test rating, or another test row's user and item, changes no answer"""
    for plan in (subject.plan(RandomSplit), subject.plan(TimeSplit)):
        original = subject.through(plan)
        _assert_same(subject.through(_rerated(plan, plan.score_from)), original)
        half = len(original) // 2
        reassigned = subject.through(_reassigned(plan, plan.score_from + half))
        _assert_same(reassigned[:half], original[:half], TOLERANCE)


def check_later_rows(subject: Subject) -> None:
    """Changing or deleting later rows in TOO changes no earlier answer"""
    for plan in (subject.plan(OnlineSplit), subject.plan(OnlineSplit, "together")):
        group = len(plan.starts) * 3 // 5  # between two refits
        first, stop = plan.starts[group : group + 2]
        original = subject.through(plan)[:stop]
        _assert_same(subject.through(_rerated(plan, first))[:stop], original)
        _assert_same(subject.through(_reassigned(plan, stop))[:stop], original, TOLERANCE)
        _assert_same(subject.through(_truncated(plan, stop)), original, TOLERANCE)


def check_state(subject: Subject) -> None:
    """Exported state restores exactly"""
    original = subject.fitted()
    copy = subject.create(model_rng(1))
    try:
        state = original.state()
    except ModelError as error:
        raise Skip(f"`train` {error}") from None
    expected = _future_with_same_draws(subject, original)
    copy.restore(state)
    _assert_same(_future_with_same_draws(subject, copy), expected)


def check_cold_start(subject: Subject) -> None:
    """Unknown users and items get finite answers"""
    model = subject.create(model_rng(0))
    fit_before(model, subject.plan(OnlineSplit), FEW_ROWS)
    subject.answers(model, subject.rows, FEW_ROWS)


RULES: list[Callable[[Subject], None]] = [
    check_seeding,
    check_purity,
    check_independence,
    check_stream,
    check_test_rows,
    check_later_rows,
    check_state,
    check_cold_start,
]


def _future_with_same_draws(subject: Subject, model: Learner) -> Array:
    """The global generators, from which a user's model may draw, are no part of its state."""
    if traits_of(model).is_users_own:
        seed_generators(0)
    return subject.future(model)


def _assert_same(a: Array, b: Array, tolerance: float = 0.0) -> None:
    if a.shape != b.shape:
        raise AssertionError(f"the answers have the shapes {a.shape} and {b.shape}")
    if not np.allclose(a, b, rtol=tolerance / 10, atol=tolerance):
        raise AssertionError(f"the answers differ by up to {np.abs(a - b).max():.3g}")


def _rerated(plan: Plan, first: int) -> Plan:
    """The plan with another value for every rating from row `first` on."""
    value = plan.ratings.value.copy()
    scale = plan.ratings.scale
    value[first:] = np.where(value[first:] > scale.middle, scale.low, scale.high)
    return replace(plan, events=replace(plan.ratings, value=value))


def _reassigned(plan: Plan, first: int) -> Plan:
    """The plan in which the rows from `first` on are all of one user and one item."""
    user, item = plan.events.user.copy(), plan.events.item.copy()
    user[first:] = item[first:] = 0
    return replace(plan, events=replace(plan.events, user=user, item=item).renumbered())


def _truncated(plan: Plan, stop: int) -> Plan:
    """The plan without the rows from `stop` on. It is a copy, since a view would still lead to them."""
    return replace(plan, events=plan.events[:stop].copy())

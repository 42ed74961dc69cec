"""Take a model through a plan. This alone decides what it has learned when it is asked."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tarsbench.core.errors import ModelError
from tarsbench.core.model import Learner, ModelFactory, model_rng
from tarsbench.core.traits import traits_of
from tarsbench.evaluation.fitting import fit_before
from tarsbench.evaluation.question import Question
from tarsbench.splits.plan import Plan


def walk(
    create: ModelFactory, plan: Plan, seed: int, questions: Sequence[Question], in_blocks: bool | None = None
) -> None:
    """Have models from `create` answer each question for each of its rows. The questions share the fits.

    `in_blocks` says whether an online model is updated only at the fit points. By default its class does.
    """
    is_asked = np.zeros(len(plan.events), bool)
    for question in questions:
        is_asked[question.rows] = True
    rows = np.flatnonzero(is_asked)
    _check_something_to_score(plan, rows)
    model = create(model_rng(seed))
    traits = traits_of(model)
    if in_blocks is None:
        in_blocks = traits.in_blocks
    if not plan.online:
        fit_before(model, plan, plan.score_from)
        _ask(questions, model, plan.score_from, len(plan.events))
    elif not traits.learns_online:
        _refit(create, plan, seed, questions, rows)
    elif in_blocks:
        _update_in_blocks(model, plan, questions, rows)
    elif len(questions) == 1 and questions[0].can_stream(model):
        fit_before(model, plan, 0)
        questions[0].stream(model)
    else:
        _answer_then_learn(model, plan, questions, rows)


def _answer_then_learn(model: Any, plan: Plan, questions: Sequence[Question], rows: np.ndarray) -> None:
    """Each group is answered, and then learned."""
    traits = traits_of(model)
    if traits.streams or traits.streams_scores:
        # Such a model can start from nothing, and learn the groups that are not scored in one call.
        starts = np.union1d([0], plan.group_start(rows))
        fit_before(model, plan, 0)
    else:
        starts = np.append(plan.starts, len(plan.events))[1:]
        _ask(questions, None, 0, starts[0])
        fit_before(model, plan, starts[0])
    for start, stop in pairwise(np.union1d(starts, [len(plan.events)])):
        _ask(questions, model, start, stop)
        model.update(plan.events[start:stop])


def _refit(
    create: ModelFactory, plan: Plan, seed: int, questions: Sequence[Question], rows: np.ndarray
) -> None:
    """A new model is fitted at each point, and answers the rows up to the next."""
    bounds = _block_bounds(plan, rows)
    _ask(questions, None, 0, bounds[0])
    for start, stop in pairwise(bounds):
        if np.searchsorted(rows, start) < np.searchsorted(rows, stop):
            model = create(model_rng(seed, start))
            fit_before(model, plan, start)
            _ask(questions, model, start, stop)


def _update_in_blocks(model: Any, plan: Plan, questions: Sequence[Question], rows: np.ndarray) -> None:
    """One model is fitted at the first point. It answers each block, and learns it at the next point."""
    bounds = _block_bounds(plan, rows)
    _ask(questions, None, 0, bounds[0])
    for start, stop in pairwise(bounds):
        if start == bounds[0]:
            fit_before(model, plan, start)
        _ask(questions, model, start, stop)
        if stop < bounds[-1]:
            model.update(plan.events[start:stop])


def _block_bounds(plan: Plan, rows: np.ndarray) -> list[int]:
    """The fit points that come before any of `rows`, and then the plan's end."""
    points = [point for point in plan.fit_points if point <= rows[-1]]
    continues_after_tuning = plan.tuning_stop == len(plan.events)
    if not points and not (continues_after_tuning and plan.fit_points):
        raise ModelError("nothing to score: no refit comes before a scored rating; raise `refits`")
    return [*points, len(plan.events)]


def _ask(questions: Sequence[Question], model: Learner | None, start: int, stop: int) -> None:
    """Ask about the rows from `start` to `stop`, of a model that has learned those before them."""
    for question in questions:
        part = slice(*question.rows.searchsorted([start, stop]))
        if part.start == part.stop:
            continue
        if model is None:
            question.stand_in(part)
        else:
            question.ask(model, part, start)


def _check_something_to_score(plan: Plan, rows: np.ndarray) -> None:
    if not plan.online and plan.score_from == 0:
        why = "there are too few ratings"
        if plan.ties_together or plan.horizon == "moment":
            tied_rows = "all rows up to the cut" if plan.ties_together else "each user's rows"
            why = f"{tied_rows} share one timestamp; use the protocol cl, or set ties=sequential"
        raise ModelError(f"nothing to score: the training part is empty, because {why}")
    if len(rows):
        return
    if len(plan.scored):
        raise ModelError("nothing to rank: `seen: exclude`, or `liked` if it is set, leaves out every event")
    where = "appeared earlier" if plan.online else "are in the training part"
    hint = "" if plan.scores_cold else "; `cold: score` scores all"
    raise ModelError(f"nothing to score: no test rating has a user and an item that both {where}{hint}")

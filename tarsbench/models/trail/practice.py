"""How Trail's networks learn: it asks itself for some lists, keeps them, and marks them as events arrive.

A question's signals are read before its event is remembered, so they hold nothing of the answer, and no data
need be held out. There is a network, and a store of questions, for each horizon.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline, substep
from tarsbench.models.compiled.linalg import assign, fill, padded_zeros, set_scaled
from tarsbench.models.trail.arithmetic import random_below, to_softmax
from tarsbench.models.trail.context import context_size
from tarsbench.models.trail.log import Log, history_of
from tarsbench.models.trail.network import (
    GRADIENT,
    SHORTLIST,
    VALUE,
    Weights,
    add_mix_gradient,
    backward,
    copy_of,
    forward,
    step,
)
from tarsbench.models.trail.request import Request, pause_before
from tarsbench.models.trail.scoring import Work, catalogue_of, make_shortlist

EVENT, MOMENT, FUTURE = range(3)  # the horizons of `Requests` that can be practised on a stream
HORIZONS = 3

KEPT = 1024  # questions for each horizon; a new one replaces the oldest
BATCH = 4  # questions for each step of the weights
REHEARSALS = 2  # how many kept questions are marked for each new one
DECAYS = (0.001, 0.001, 0.01)  # by horizon: there are few questions about the future, so it overfits soonest
MOST_ANSWERS = (1, 200, 200)  # how many of the user's later events can answer a question
TOP = 10  # a list can be right about no more items than this

LONG_PAUSE = 0.02  # as a share of the stream's age
ANY_MOMENT = 0.003  # the chance of a question about the future even with no pause, as where there is no time
# A question scores every item. Beyond this many, fewer are asked, so that together they score no more.
LARGE_CATALOGUE = 2**15

# Of a question: whose it is, the events that user had, and the items on its list.
USER, LENGTH, COUNT = range(3)


@record("TrailQuestions")
class Questions(NamedTuple):
    """Each array has an axis for the horizon first."""

    facts: Array  # (KEPT, 3)
    context: Array  # (KEPT, context)
    shortlist: Array  # (KEPT, SHORTLIST)
    signals: Array  # (KEPT, signals, SHORTLIST)
    asked: Array  # how many there have been
    occasions: Array  # how many there could have been
    gains: Array  # (SHORTLIST,): room for marking one


def empty_questions(n_signals: int) -> Questions:
    return Questions(
        facts=np.zeros((HORIZONS, KEPT, 3), np.int64),
        context=padded_zeros(HORIZONS, KEPT, context_size(n_signals)),
        shortlist=np.zeros((HORIZONS, KEPT, SHORTLIST), np.uint32),
        signals=padded_zeros(HORIZONS, KEPT, n_signals, SHORTLIST),
        asked=np.zeros(HORIZONS, np.int64),
        occasions=np.zeros(HORIZONS),
        gains=padded_zeros(SHORTLIST),
    )


@inline
def chance_to_ask(questions: Questions, horizon: int, request: Request, age: float, effort: float) -> float:
    """Count this occasion. All of the first `effort` are taken, and of n in all about 2 sqrt(effort n)."""
    pause = pause_before(request)
    if horizon == FUTURE:
        # A nightly list falls into a pause the more often, the longer that is.
        fitness = min(pause / max(LONG_PAUSE * age, 1) + ANY_MOMENT, 1.0)
    elif horizon == MOMENT:
        fitness = 1.0 if pause > 0 or not len(request.history.item) else 0.0
    else:
        fitness = 1.0
    questions.occasions[horizon] += fitness
    chance = fitness * math.sqrt(effort / max(questions.occasions[horizon], effort))
    if request.n_items > LARGE_CATALOGUE:
        chance *= LARGE_CATALOGUE / request.n_items
    return chance


@substep
def ask(
    questions: Questions,
    horizon: int,
    weights: Weights,
    work: Work,
    log: Log,
    request: Request,
    item: int,
    excludes_seen: bool,
) -> None:
    """After `read`: keep the request's shortlist. The weighted sum also learns `item` against all items."""
    count = make_shortlist(work, copy_of(weights, horizon, VALUE), request, excludes_seen)
    slot = questions.asked[horizon] % KEPT
    questions.asked[horizon] += 1
    questions.facts[horizon, slot, USER] = request.user
    questions.facts[horizon, slot, LENGTH] = len(history_of(log, request.user).item)
    questions.facts[horizon, slot, COUNT] = count
    assign(questions.context[horizon, slot], work.context)
    for place in range(count):
        questions.shortlist[horizon, slot, place] = work.shortlist[place]
    for row in range(len(work.short_signals)):
        assign(questions.signals[horizon, slot, row], work.short_signals[row])

    signals, errors = catalogue_of(work, request.n_items)
    to_softmax(errors)
    set_scaled(errors, -1, errors)
    errors[item] += 1
    add_mix_gradient(copy_of(weights, horizon, GRADIENT), work.network, work.context, signals, errors)


@substep
def rehearse(
    questions: Questions, horizon: int, weights: Weights, work: Work, log: Log, rate: float, chance: Array
) -> None:
    """Learn from a few of the kept questions, with what their users have chosen since."""
    asked = questions.asked[horizon]
    values = copy_of(weights, horizon, VALUE)
    for _ in range(REHEARSALS):
        slot = random_below(chance, min(asked, KEPT))
        if _mark(questions, horizon, slot, log, work.marks):
            context, signals = questions.context[horizon, slot], questions.signals[horizon, slot]
            forward(work.network, values, context, signals, questions.facts[horizon, slot, COUNT])
            backward(
                copy_of(weights, horizon, GRADIENT), work.network, values, context, signals, questions.gains
            )
    if asked % BATCH == 0:
        step(weights, horizon, asked // BATCH, rate, DECAYS[horizon])


@helper
def _mark(questions: Questions, horizon: int, slot: int, log: Log, marks: Array) -> bool:
    """Give a gain to each right item of a shortlist. Return whether there is any."""
    facts = questions.facts[horizon, slot]
    history = history_of(log, facts[USER])
    start = stop = facts[LENGTH]
    while stop < min(start + MOST_ANSWERS[horizon], len(history.item)):
        if horizon == MOMENT and history.seconds[stop] != history.seconds[start]:
            break
        stop += 1
    answers = history.item[start:stop]

    distinct = 0
    for item in answers:
        distinct += marks[item] == 0
        marks[item] = 1
    # Between counting each list once, as TO does, and counting each event, as TOO does.
    gain = 1 / math.sqrt(max(min(distinct, TOP), 1))
    fill(questions.gains, 0)
    is_any_right = False
    for place in range(facts[COUNT]):
        if marks[questions.shortlist[horizon, slot, place]]:
            questions.gains[place] = gain
            is_any_right = True
    for item in answers:
        marks[item] = 0
    return is_any_right

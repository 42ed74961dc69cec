"""Trail's one kernel, which answers requests and learns events in a given order."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline, kernel, substep
from tarsbench.models.trail.arithmetic import uniform
from tarsbench.models.trail.clocks import wind
from tarsbench.models.trail.embeddings import EmbeddingWork
from tarsbench.models.trail.log import history_of
from tarsbench.models.trail.memory import ITEMS, Memory, admit, remember
from tarsbench.models.trail.network import MEAN, Weights, copy_of
from tarsbench.models.trail.practice import HORIZONS, Questions, ask, chance_to_ask, rehearse
from tarsbench.models.trail.request import History, Recent, Request, make_request, part_of
from tarsbench.models.trail.scoring import Work, make_shortlist, read, write_scores


class Machine(NamedTuple):
    """A model's state and settings, with room to work in."""

    memory: Memory
    weights: Weights
    questions: Questions
    chance: Array
    used: Array  # for each signal, whether it is read
    excludes_seen: bool
    effort: float
    rate: float
    start: float  # the time of the first event
    work: Work
    embedding_work: EmbeddingWork
    recent: Recent


class Lists(NamedTuple):
    """Some requests, and room for their scores."""

    user: Array  # (requests,)
    seconds: Array  # (requests,)
    histories: History
    starts: Array  # (requests + 1,)
    horizon: int
    order: Array  # in which they are answered,
    visible: Array  # and after how many of the events
    least_items: int  # are scored, even if not so many are learned
    winds_clocks: bool  # whether the clocks stand at the start, and must be brought to each request's time
    scores: Array  # (requests, items)


@kernel
def run(machine: Machine, users: Array, events: History, lists: Lists) -> None:
    answered = 0
    for n in range(len(users) + 1):
        while answered < len(lists.order) and lists.visible[answered] == n:
            _answer(machine, lists, lists.order[answered])
            answered += 1
        if n < len(users):
            _learn(machine, users[n], events.item[n], events.seconds[n], events.stars[n])


@substep
def _answer(machine: Machine, lists: Lists, r: int) -> None:
    memory, work = machine.memory, machine.work
    if lists.winds_clocks:
        wind(memory.clocks, memory.log, lists.seconds[r])
    n_items = max(memory.counts[ITEMS], lists.least_items)
    for unknown in range(n_items, lists.scores.shape[1]):
        lists.scores[r, unknown] = -np.inf
    if n_items:
        history = part_of(lists.histories, lists.starts[r], lists.starts[r + 1])
        request = make_request(lists.user[r], lists.seconds[r], n_items, history, machine.recent)
        weights = copy_of(machine.weights, lists.horizon, MEAN)
        read(work, machine.used, memory, request)
        count = make_shortlist(work, weights, request, machine.excludes_seen)
        write_scores(lists.scores[r], work, weights, request, count)


@substep
def _learn(machine: Machine, user: int, item: int, seconds: float, stars: float) -> None:
    memory = machine.memory
    is_known = item < memory.counts[ITEMS]
    admit(memory, item, machine.chance)
    request = make_request(user, seconds, memory.counts[ITEMS], history_of(memory.log, user), machine.recent)
    # Only an item that could have been on a list is practised.
    if is_known and not (machine.excludes_seen and _is_in_history(request, item)):
        _practise(machine, request, item)
    remember(memory, request, item, stars, machine.embedding_work, machine.chance)


@substep
def _practise(machine: Machine, request: Request, item: int) -> None:
    questions, weights, work, log = machine.questions, machine.weights, machine.work, machine.memory.log
    age = request.seconds - machine.start
    draw = uniform(machine.chance)  # one for all horizons, so that they mostly share the reading of signals
    is_read = False
    for horizon in range(HORIZONS):
        if draw < chance_to_ask(questions, horizon, request, age, machine.effort):
            if not is_read:
                read(work, machine.used, machine.memory, request)
                is_read = True
            ask(questions, horizon, weights, work, log, request, item, machine.excludes_seen)
            rehearse(questions, horizon, weights, work, log, machine.rate, machine.chance)


@inline
def _is_in_history(request: Request, item: int) -> bool:
    found = False
    for row in range(len(request.history.item)):
        found |= request.history.item[row] == item
    return found

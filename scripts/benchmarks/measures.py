"""The ways to time a model on a dataset. Imports and compilation stay off the clock."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from benchmarks.entry import Entry
from tarsbench import Interactions, load_dataset, run
from tarsbench.core import clock
from tarsbench.core.answers import NOT_IN_LIST, Answers, Rankings
from tarsbench.core.requests import SCORES_AT_ONCE, Histories
from tarsbench.core.top_k import top_k
from tarsbench.data.builtin.catalogue import CATALOGUE
from tarsbench.data.builtin.download import locate
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.scorer import Scorer
from tarsbench.metrics.registry import find_metric
from tarsbench.splits.holdout import RandomSplit
from tarsbench.splits.leave_one_out import LeaveLastOut
from tarsbench.splits.plan import Plan

WARM_UP_ROWS = 5000  # a first fit on these pays for what a library imports on first use
LIST_LENGTH = 10


class Result(NamedTuple):
    seconds: float
    rmse: float | None = None
    ndcg: float | None = None


Measure = Callable[[Entry, str, int], Result]  # of a model, on a dataset, with so many threads


def file_to_dataset(entry: Entry, dataset: str, threads: int) -> Result:
    read = entry.function() if entry.is_peer else load_dataset
    seconds, _ = _timed(partial(read, _file_of(dataset), **entry.params))
    return Result(seconds)


def file_to_score(entry: Entry, dataset: str, threads: int) -> Result:
    """Read the file, split it at random, fit, predict and score."""
    file = _file_of(dataset)
    if entry.is_peer:
        return Result(*_timed(partial(entry.function(), file, **entry.params)))
    entry.create()  # imports the model
    return Result(*_timed(lambda: cell("cl", entry, file, threads).rmse))


def cell(
    protocol: str | dict[str, str], entry: Entry, dataset: str | Path, threads: int, metric: str = "rmse"
) -> Result:
    """The `seconds` of an experiment's cell. `metric` is "rmse" or "ndcg@10"."""
    model = {"name": entry.path, "params": entry.params}
    results = run(datasets=dataset, protocols=protocol, models=model, metrics=metric, jobs=0, threads=threads)
    row = results.iloc[0]
    if row.status != "ok":
        sys.exit(row.status)
    return Result(row.seconds, row.get("rmse"), row.get("ndcg@10"))


def fit(entry: Entry, dataset: str, threads: int) -> Result:
    """One fit on the training part of CL."""
    plan = _random_split(dataset)
    train = plan.events[: plan.score_from]
    entry.create().fit(train[:WARM_UP_ROWS])
    seconds, _ = _timed(partial(entry.create().fit, train))
    return Result(seconds)


def fit_for_last_events(entry: Entry, dataset: str, threads: int) -> Result:
    """A ranker's fit on all but each user's last event. Those are then ranked, off the clock."""
    plan = LeaveLastOut(ties="sequential").plan(load_dataset(dataset).events)
    entry.create().fit(plan.events[:WARM_UP_ROWS].renumbered())
    answers = answer(lambda _: entry.create(), plan, 0, Questions(rank=RankRules()))
    ndcg = Scorer(plan, RankRules()).value(find_metric(f"ndcg@{LIST_LENGTH}"), answers)
    return Result(answers.timing.fit, ndcg=ndcg)


def fit_and_lists(entry: Entry, dataset: str, threads: int) -> Result:
    """From the training events of CL, as indexes and in time order, to the indexes of every user's top ten.

    A peer is called directly, and makes the lists with its own `top_items`. These very lists are scored.
    """
    plan = _random_split(dataset)
    train = plan.events[: plan.score_from].in_time_order()

    def lists(model: Any, events: Interactions) -> Array:
        model.fit(events)
        return model.top_items(LIST_LENGTH) if entry.is_peer else _top_items(model, events)

    def create() -> Any:
        return entry.create().inner if entry.is_peer else entry.create()

    lists(create(), train[:WARM_UP_ROWS].renumbered())
    seconds, top = _timed(partial(lists, create(), train))
    return Result(seconds, ndcg=_ndcg(plan, top))


def _top_items(model: Any, events: Interactions) -> Array:
    """A ranker's lists, with the steps of `recommend` but without its ids and titles."""
    histories = Histories(events)
    size = SCORES_AT_ONCE // events.n_items
    lists = []
    for users in np.split(np.arange(events.n_users), range(size, events.n_users, size)):
        requests = histories.requests(users, None, events.items)
        scores = model.score_items(requests)
        scores[requests.owner, requests.history.item] = -np.inf
        lists.append(top_k(scores, LIST_LENGTH, lambda _, item: item))
    return np.concatenate(lists)


def _ndcg(plan: Plan, top: Array) -> float | None:
    """`top` has a list for each user."""
    scorer = Scorer(plan, RankRules())
    ranked = plan.events[scorer.lists.rows]
    is_hit = top[ranked.user] == ranked.item[:, None]
    ranks = np.where(is_hit.any(axis=1), is_hit.argmax(axis=1) + 1, NOT_IN_LIST)
    rankings = Rankings(ranks, top[plan.events.user[scorer.lists.first_row]])
    return scorer.value(find_metric(f"ndcg@{LIST_LENGTH}"), Answers(rankings=rankings))


def _random_split(dataset: str) -> Plan:
    return RandomSplit().plan(load_dataset(dataset).events, 0)


def _file_of(dataset: str) -> Path:
    return locate(CATALOGUE[dataset])[CATALOGUE[dataset].ratings_file]


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = clock.now()
    value = work()
    return clock.now() - started, value

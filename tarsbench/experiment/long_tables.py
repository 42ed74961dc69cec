"""The files with a row for each answer, which `--predictions` asks for."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.answers import NOT_IN_LIST
from tarsbench.core.interactions import Interactions
from tarsbench.evaluation.lists import make_lists
from tarsbench.experiment.cells import CellRun, by_plan
from tarsbench.experiment.store import Store
from tarsbench.metrics.comparison import CellName
from tarsbench.report.spreadsheet import unix_seconds

_SHARED = [*CellName._fields, "user", "item", "time"]
LONG_TABLES = {"predictions.csv": [*_SHARED, "rating", "prediction"], "ranks.csv": [*_SHARED, "rank"]}
Parts = Iterator[dict[str, Any]]  # a table's columns, a cell at a time
LongTables = dict[str, Parts]


def long_tables(runs: list[CellRun], store: Store) -> LongTables:
    """The tables of the questions that were asked. Nothing is read until their parts are."""
    of_lists = {metric.of_lists for run in runs for metric in run.cell.metrics}
    tables = {}
    if of_lists != {True}:
        tables["predictions.csv"] = _predictions(runs, store)
    if True in of_lists:
        tables["ranks.csv"] = _ranks(runs, store)
    return tables


def as_frames(tables: LongTables) -> dict[str, pd.DataFrame]:
    frames = {}
    for name, parts in tables.items():
        cells = [pd.DataFrame(part) for part in parts] or [pd.DataFrame(columns=LONG_TABLES[name])]
        frames[name] = pd.concat(cells, ignore_index=True).astype({"user": str, "item": str})
    return frames


def _predictions(runs: list[CellRun], store: Store) -> Parts:
    for group in by_plan(runs):
        plan = group[0].cell.plan()
        rows = plan.scored
        for run in group:
            answers = run.outcome(store).answers
            if answers and answers.predictions is not None:
                own = {"rating": plan.ratings.value[rows], "prediction": answers.predictions.mean}
                yield run.cell.name._asdict() | event_columns(plan.events, rows) | own


def _ranks(runs: list[CellRun], store: Store) -> Parts:
    for group in by_plan(runs):
        plan = group[0].cell.plan()
        rows = make_lists(plan, group[0].cell.rank_rules).rows
        for run in group:
            answers = run.outcome(store).answers
            if answers and answers.rankings:
                ranks = answers.rankings.ranks
                own = {"rank": pd.arrays.IntegerArray(ranks, mask=ranks == NOT_IN_LIST)}
                yield run.cell.name._asdict() | event_columns(plan.events, rows) | own


def event_columns(events: Interactions, rows: Array) -> dict[str, Any]:
    return {
        "user": pd.Categorical.from_codes(events.user[rows], events.users.ids),
        "item": pd.Categorical.from_codes(events.item[rows], events.items.ids),
        "time": None if events.time is None else unix_seconds(events.time[rows]),
    }

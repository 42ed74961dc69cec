"""Turn stored answers into rows of results."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from tarsbench.core.answers import Answers
from tarsbench.core.settings import Settings
from tarsbench.core.threads import in_parallel
from tarsbench.core.traits import VALIDATION_FRACTION
from tarsbench.core.units import iso
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.scorer import Scorer
from tarsbench.experiment.cells import Cell, CellRun, by_plan
from tarsbench.experiment.pooling import pooled_rows, pooled_splits
from tarsbench.experiment.store import Store
from tarsbench.metrics.base import Grouping, Totals
from tarsbench.metrics.comparison import OK, ResultRow, Status, TrialResult, Window
from tarsbench.metrics.registry import DEFAULT_METRICS, find_metric
from tarsbench.models.mean import Mean
from tarsbench.report.captions import describe_holdout
from tarsbench.report.over_time import dataset_periods
from tarsbench.report.results import MetricChoice
from tarsbench.splits.plan import Plan

log = logging.getLogger(__name__)
ROUNDING = 1e-6  # relative


def score(
    runs: list[CellRun], metrics: MetricChoice, store: Store, cores: int
) -> tuple[list[ResultRow], list[dict[str, Any]]]:
    """A row for each cell, and a record of what each protocol did with each dataset and seed."""

    def score_plan(group: list[CellRun]) -> tuple[list[ResultRow], dict[str, Any]]:
        cells = [run.cell for run in group]
        maker = _RowMaker(cells[0].plan(), cells[0], metrics)
        return [maker.row(run, store) for run in group], maker.describe_split(cells)

    scored = in_parallel(score_plan, by_plan(runs), most=cores)
    rows = [row for of_plan, _ in scored for row in of_plan]
    return pooled_rows(rows, metrics.computed), pooled_splits([split for _, split in scored])


class _RowMaker:
    """Scores the cells that share a plan's scored rows."""

    def __init__(self, plan: Plan, cell: Cell, metrics: MetricChoice) -> None:
        self.plan = plan
        self.metrics = metrics
        # Each plan numbers users in its own way; intervals need one way for all seeds.
        users = cell.dataset.events.users
        in_dataset = pd.Index(users.ids).get_indexer(plan.events.users.ids)
        periods = dataset_periods(cell.dataset) if cell.split.needs_time else None
        self.scorer = Scorer(plan, cell.rank_rules, Grouping(in_dataset, len(users)), periods)
        self.scored = len(plan.scored)
        self.yardstick = find_metric(DEFAULT_METRICS[0])

    def row(self, run: CellRun, store: Store) -> ResultRow:
        cell, outcome = run.cell, run.outcome(store)
        remarks = cell.model.ref.remarks(run.params, cell.dataset.events, cell.rank_rules.seen)
        place = cell.name.protocol + (f", in fold or window {cell.window}," if cell.window else "")
        remarks = [*remarks, *cell.model.tuning_remarks(run.winner, place)]
        if cell.is_refitted and cell.model.traits.in_blocks:
            remarks = [*remarks, f"under {cell.name.protocol} it is updated in blocks, not fitted afresh"]
        validation_fraction = cell.model.ref.traits(run.params).validation_fraction
        is_trained_on_less = validation_fraction > VALIDATION_FRACTION
        if is_trained_on_less:
            remarks = [*remarks, f"it {describe_holdout(validation_fraction)}"]
        row = ResultRow(
            cell.name,
            OK,
            params=run.params,
            refits=cell.split.refits if cell.is_refitted else None,
            validation_fraction=validation_fraction if is_trained_on_less else None,
            note="; ".join(remarks),
            trials=_trial_results(run),
            windows=[] if cell.window is None else [self._window(cell.window, cell.split.needs_time)],
        )
        if outcome.answers is None:
            dataset, protocol, model, seed = cell.name
            cause = "\n".join(filter(None, [outcome.error, outcome.traceback]))
            log.error("%s failed on %s, %s, seed %d: %s", model, dataset, protocol, seed, cause)
            return replace(row, status=Status("failed", str(outcome.error)))
        if self._loses_to_the_mean(outcome.answers):
            worse = f"its {self.yardstick.title} is worse than that of the mean rating"
            row = replace(row, note="; ".join([*remarks, f"under {cell.name.protocol} {worse}"]))
        row = replace(row, timing=outcome.answers.timing)
        if rankings := outcome.answers.rankings:
            row = replace(row, ranked=len(rankings.ranks))
        return replace(row, scored=self.scored, totals=self._totals(outcome.answers), seconds=outcome.seconds)

    def describe_split(self, cells: list[Cell]) -> dict[str, Any]:
        cell, plan = cells[0], self.plan
        record = {
            "dataset": cell.name.dataset,
            "protocol": cell.name.protocol,
            "seed": cell.name.seed,
            "ratings": len(plan.events),
            "split": cell.split.describe(plan, is_given=cell.dataset.fixed_test is not None),
            "tested": len(plan.events) - plan.score_from,
            "scored": self.scored,
            "unsampled": 0 if plan.sampled is None else len(replace(plan, sampled=None).scored) - self.scored,
            "cut_shift": plan.cut_shift,
            "cold": cell.split.cold,
            "ties": cell.split.ties if cell.split.needs_time else None,
            "settings": _changed(cell.split, unsaid={"ties", "refits", "number"}),
            "rank_settings": _changed(cell.rank_rules),
            "ranked": None,
            "repeats": None,
            "tied_share": cell.dataset.tied_fraction if cell.split.needs_time else None,
        }
        if any(metric.of_lists for cell in cells for metric in cell.metrics):
            record["ranked"] = len(self.scorer.lists.rows)
            record["repeats"] = self.scorer.lists.repeats
        return record

    def _window(self, number: int, is_timed: bool) -> Window:
        time = self.plan.events.time
        if time is None or not is_timed:
            return Window(number)
        return Window(number, iso(time[self.plan.score_from]), iso(time[-1]))

    def _totals(self, answers: Answers) -> dict[str, Totals]:
        totals = {}
        for metric in self.metrics.computed:
            # A later report may show the default ones, and their intervals need the sums by user.
            is_grouped = metric in self.metrics.shown or metric.name in DEFAULT_METRICS
            if own := self.scorer.totals(metric, answers, is_grouped):
                totals[metric.name] = own
        return totals

    def _loses_to_the_mean(self, answers: Answers) -> bool:
        if (value := self.scorer.value(self.yardstick, answers)) is None:
            return False
        return self.yardstick.loss(value) > self._loss_of_mean * (1 + ROUNDING)

    @cached_property
    def _loss_of_mean(self) -> float:
        value = self.scorer.value(self.yardstick, answer(Mean, self.plan, 0, Questions(rate=True)))
        assert value is not None
        return self.yardstick.loss(value)


def _changed(settings: Settings, unsaid: set[str] | None = None) -> str:
    """The settings that are not at their defaults, as a caption names them."""
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude=unsaid)
    return ", ".join(f"{key}: {_as_typed(value)}" for key, value in values.items())


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return " and ".join(map(_as_typed, value))
    return str(value).removesuffix(".0").removesuffix("T00:00:00Z")


def _trial_results(run: CellRun) -> list[TrialResult]:
    results = []
    for trial, outcome in zip(run.trials, run.validations, strict=True):
        params = run.cell.model.params(trial.candidate)
        results.append(
            TrialResult(
                candidate={key: params[key] for key in trial.candidate},
                status=outcome.error or ("diverged" if outcome.score is None else "ok"),
                metric=outcome.metric or run.cell.tuning_metrics[-1].name,
                score=outcome.score,
                is_winner=trial is run.winner,
                seconds=outcome.seconds,
                window=run.cell.window,
            )
        )
    return results

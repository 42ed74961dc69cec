"""A cell, and the tasks that it needs: first its search's candidates, then the runs that are scored."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from tarsbench.core.answers import Answers
from tarsbench.data.dataset import Dataset
from tarsbench.evaluation.asking import Questions
from tarsbench.evaluation.lists import RankRules
from tarsbench.experiment.model_spec import ModelSpec
from tarsbench.experiment.search import Trial
from tarsbench.experiment.store import Store
from tarsbench.experiment.tasks import Outcome, Part, Task, plan_for
from tarsbench.metrics.base import Metric
from tarsbench.metrics.comparison import CellName
from tarsbench.metrics.ranking import AtK
from tarsbench.splits.base import Split
from tarsbench.splits.plan import Plan


@dataclass(frozen=True, eq=False)
class Cell:
    """One dataset, protocol, model and seed."""

    name: CellName
    dataset: Dataset
    split: Split
    model: ModelSpec
    metrics: list[Metric]  # the first that the model can answer compares its candidates
    rank_rules: RankRules
    threads: int | None
    on_cluster: bool
    window: int | None = None  # where the protocol has several parts, `split` is the one of this number

    def task(self, params: dict[str, Any], part: Part) -> Task:
        metrics = self.tuning_metrics if part is Part.VALIDATION else self.metrics
        return Task(
            data=self.dataset.checksum,
            split=self.split,
            seed=self.name.seed,
            model=self.model.ref,
            params=params,
            part=part,
            questions=replace(self._questions(metrics), in_blocks=self.model.entry.in_blocks),
            metrics=tuple(metrics) if part is Part.VALIDATION else (),
            threads=self.threads,
            device=self.model.ref.hardware(params, self.on_cluster),
        )

    def plan(self) -> Plan:
        return self.split.plan(self.dataset.events, self.name.seed, self.dataset.fixed_test)

    @property
    def is_refitted(self) -> bool:
        """Whether the model is fitted or updated at the refit points of an online protocol."""
        traits = self.model.traits
        return self.split.online and (traits.in_blocks or not traits.learns_online)

    def metric(self, name: str | None) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    @property
    def tuning_metrics(self) -> list[Metric]:
        """The metrics up to the first that surely applies. Only a run shows if there are probabilities."""
        sure = [place for place, metric in enumerate(self.metrics) if not metric.needs_probabilities]
        return self.metrics[: sure[0] + 1] if sure else self.metrics

    def _questions(self, metrics: list[Metric]) -> Questions:
        of_lists = [metric for metric in metrics if isinstance(metric, AtK)]
        if not of_lists:
            return Questions(rate=True)
        length = max((metric.k for metric in of_lists if metric.needs_top), default=0)
        return Questions(len(of_lists) < len(metrics), self.rank_rules, length, self.model.entry.by)


@dataclass(eq=False)
class CellRun:
    """What has been done for a cell. `validations` has the outcome of each of `trials`."""

    cell: Cell
    trials: list[Trial] = field(default_factory=list)
    validations: list[Outcome] = field(default_factory=list)
    winner: Trial | None = None
    scored_tasks: list[Task] = field(default_factory=list)  # none if the search failed

    @property
    def params(self) -> dict[str, Any]:
        return self.scored_tasks[-1].params if self.scored_tasks else self.cell.model.untuned

    def rounds(self, store: Store) -> Iterator[list[Task]]:
        """Yield the tasks to do next. They must be in `store` before the next round is asked for."""
        cell = self.cell
        while candidates := cell.model.search.propose(self.trials, cell.name.seed):
            tasks = [cell.task(cell.model.params(candidate), Part.VALIDATION) for candidate in candidates]
            yield tasks
            for candidate, task in zip(candidates, tasks, strict=True):
                outcome = store[task]
                loss = math.inf if outcome.score is None else cell.metric(outcome.metric).loss(outcome.score)
                self.trials.append(Trial(candidate, loss))
                self.validations.append(outcome)
            if any(outcome.error for outcome in self.validations):
                return
        if not self.trials:
            self.scored_tasks = [cell.task(cell.model.untuned, Part.ALL)]
        elif (best := min(self.trials, key=lambda trial: trial.loss)).loss < math.inf:
            self.winner = best
            self.scored_tasks = self._tasks_with(cell.model.params(best.candidate))
        yield self.scored_tasks

    def outcome(self, store: Store) -> Outcome:
        """The outcome of the whole cell, once its rounds are over."""
        if not self.scored_tasks:
            if failed := _first_failure(self.validations):
                return replace(failed, error=f"in tuning, on the validation part: {failed.error}")
            return Outcome(error="every candidate diverged")
        parts = [store[task] for task in self.scored_tasks]
        if failed := _first_failure(parts):
            return failed
        answers = Answers.join([part.answers for part in parts if part.answers])
        return Outcome(sum(part.seconds for part in parts), answers=answers)

    def _tasks_with(self, winner: dict[str, Any]) -> list[Task]:
        """The untuned model answers any scored rows that the search has seen."""
        cell = self.cell
        plan = plan_for(cell.dataset, cell.split, cell.name.seed)
        if plan.tuning_stop <= plan.score_from:
            return [cell.task(winner, Part.ALL)]
        return [cell.task(cell.model.untuned, Part.DURING_TUNING), cell.task(winner, Part.AFTER_TUNING)]


def runs_of(cells: list[Cell]) -> list[CellRun]:
    """A run for each fold or window of each cell. Those of one plan stand together."""
    runs = []
    for _, members in groupby(cells, lambda cell: cell.name._replace(model="")):
        group = [(cell, cell.split.parts()) for cell in members]
        count = len(group[0][1])
        for k in range(count):
            window = k + 1 if count > 1 else None
            runs += [CellRun(replace(cell, split=parts[k], window=window)) for cell, parts in group]
    return runs


def by_plan(runs: list[CellRun]) -> list[list[CellRun]]:
    """The cells that differ only in their model stand together, and are scored on the same rows."""
    groups = groupby(runs, lambda run: (run.cell.name._replace(model=""), run.cell.window))
    return [list(group) for _, group in groups]


def _first_failure(outcomes: list[Outcome]) -> Outcome | None:
    return next((outcome for outcome in outcomes if outcome.error), None)

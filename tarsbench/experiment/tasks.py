"""The unit of work: one model with one set of parameters on one plan."""

import hashlib
import json
import uuid
import zoneinfo
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cache, cached_property, lru_cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tarsbench.core import clock
from tarsbench.core.answers import Answers
from tarsbench.core.errors import Diverged, ModelError, TarsbenchError
from tarsbench.core.libraries import imported_libraries
from tarsbench.core.memory import lack_of_memory
from tarsbench.core.source import SOURCE_DIGEST, check_imported_source
from tarsbench.core.threads import limited_threads
from tarsbench.data.dataset import Dataset
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.scorer import Scorer
from tarsbench.metrics.base import Metric
from tarsbench.plugins.reads import fingerprint, recording
from tarsbench.plugins.reference import ModelRef, users_traceback
from tarsbench.plugins.sources import Sources
from tarsbench.splits.base import Split
from tarsbench.splits.plan import Plan


@cache
def versions() -> dict[str, str]:
    """Identify the code that every result depends on.

    `tarsbench.__version__` is left out: it changes with commits that leave the source unchanged.
    """
    libraries = {name: version(name) for name in ("numpy", "numba", "scipy", "torch", "tzdata")}
    return {"source": SOURCE_DIGEST, **libraries}


class Part(StrEnum):
    """Which rows a task answers."""

    ALL = auto()  # the scored rows
    VALIDATION = auto()
    # Where a search sees some of the scored rows, they are answered in two tasks.
    DURING_TUNING = auto()
    AFTER_TUNING = auto()


@dataclass(frozen=True, eq=False)
class Task:
    """All that an outcome depends on, so that its hash can name the stored outcome."""

    data: str  # the dataset's checksum
    split: Split
    seed: int
    model: ModelRef
    params: dict[str, Any]
    part: Part
    questions: Questions
    metrics: tuple[Metric, ...]  # the first of these that applies scores the validation rows
    threads: int | None
    device: str

    @cached_property
    def key(self) -> str:
        described = {
            **vars(self),
            "split": repr(self.split),
            "model": self.model.fingerprint,
            "questions": repr(self.questions),
            "metrics": repr(self.metrics),
            "zone rules": _zone_rules(self.params.get("time_zone")),
            **versions(),
        }
        text = json.dumps(described, sort_keys=True, default=_unique)
        return hashlib.sha256(text.encode()).hexdigest()[:32]


class Job(NamedTuple):
    task: Task
    dataset: Dataset


def _zone_rules(zone: Any) -> list[str]:
    """Python prefers the system's rules for a time zone to those of the package tzdata."""
    return [fingerprint(str(Path(folder, zone))) for folder in zoneinfo.TZPATH if isinstance(zone, str)]


def _unique(value: Any) -> Any:
    """A parameter that is not JSON may change unseen, so it never matches a stored one."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else uuid.uuid4().hex


@dataclass(frozen=True)
class Outcome:
    """The validation part has a `score` by `metric`, which is None if the model diverged.

    Any other part has `answers`. `files` and `libraries` are what a user's model read and imported.
    """

    seconds: float = 0.0
    score: float | None = None
    metric: str | None = None
    answers: Answers | None = None
    error: str | None = None
    traceback: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)


@lru_cache(maxsize=1)
def plan_for(dataset: Dataset, split: Split, seed: int) -> Plan:
    return split.plan(dataset.events, seed, dataset.fixed_test)


def perform(task: Task, dataset: Dataset) -> Outcome:
    """Do the task. A failure is an outcome too."""
    try:
        outcome = _recorded(task, dataset)
        check_imported_source()
        return outcome
    except TarsbenchError as error:
        return Outcome(error=str(error))
    except (Exception, SystemExit) as error:
        if lack := lack_of_memory(error):
            return Outcome(error=lack)
        message = f"{type(error).__name__}: {error}".splitlines()[0][:300]
        return Outcome(error=message, traceback=users_traceback(error))


def _recorded(task: Task, dataset: Dataset) -> Outcome:
    model = task.model.afresh()
    code = model.code
    if not isinstance(code, Sources):
        with model.running():
            return _evaluate(task, model, dataset)
    with model.running(), recording(code.own_package) as reads:
        for path in code.named_paths(task.params):
            reads.expect(path)
        outcome = _evaluate(task, model, dataset)
    files = {code.original_of(path): digest for path, digest in reads.inputs().items()}
    return replace(outcome, files=files, libraries=imported_libraries())


def _evaluate(task: Task, model: ModelRef, dataset: Dataset) -> Outcome:
    plan = _plan_of(task, dataset)
    rules = task.questions.rank or RankRules()
    # Imports stay off the clock, and come before the limit on threads.
    model = model.bind_to_plan(plan, task.seed)  # also imports its class
    if task.questions.rank:
        import_module("tarsbench.evaluation.rank")
    # A prediction that is not finite is reported, so NumPy need not warn.
    with limited_threads(task.threads), np.errstate(all="ignore"):
        started = clock.now()
        try:
            answers = answer(
                partial(model.create, params=task.params, seen=rules.seen), plan, task.seed, task.questions
            )
        except (Diverged, OverflowError, FloatingPointError):
            if task.part is not Part.VALIDATION:
                raise
            return Outcome(clock.now() - started)
        seconds = clock.now() - started
    if task.part is not Part.VALIDATION:
        return Outcome(seconds, answers=answers)
    scorer = Scorer(plan, rules)
    for metric in task.metrics:
        if (score := scorer.value(metric, answers)) is not None:
            return Outcome(seconds, score, metric.name)
    raise ModelError(f"it gives no probabilities, so it cannot be tuned by {task.metrics[0].name}")


def _plan_of(task: Task, dataset: Dataset) -> Plan:
    plan = plan_for(dataset, task.split, task.seed)
    match task.part:
        case Part.VALIDATION:
            return task.split.validation(plan)
        case Part.DURING_TUNING:
            return plan.before(plan.tuning_stop)
        case Part.AFTER_TUNING:
            return replace(plan, score_from=plan.tuning_stop)
    return plan

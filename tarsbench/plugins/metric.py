"""A metric named by a user: built in, in a file or module, or a class given through the API."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.answers import NOT_IN_LIST, Rankings
from tarsbench.core.errors import ConfigError
from tarsbench.core.interactions import Predictions
from tarsbench.metrics.base import MeanMetric, Metric, ScoredRows, Totals, sum_terms
from tarsbench.metrics.own import ListMetric, OwnMetric, RatingMetric, TopLists
from tarsbench.metrics.ranking import AtK, ScoredLists
from tarsbench.metrics.registry import IMPORT_PATH, check_k, find_metric
from tarsbench.plugins.reads import fingerprint, recording
from tarsbench.plugins.reference import CodeRef, users_traceback
from tarsbench.plugins.sandbox import seed_generators
from tarsbench.plugins.sources import Sources


class NothingCounts(ConfigError):
    """A metric gives every case the weight 0."""


@dataclass(frozen=True, kw_only=True)
class MetricAdapter(MeanMetric):
    """Runs a user's metric in its sandbox, on copies. Its repr, which stored trials are found by, changes
    with the user's code.
    """

    ref: CodeRef = field(repr=False, compare=False)
    fingerprint: str
    title: str = ""  # type: ignore[misc]
    lower_is_better: bool = True  # type: ignore[misc]
    needs_probabilities: bool = False  # type: ignore[misc]
    is_weighted: bool = False  # type: ignore[misc]

    def numerators(self, truth: Any, answers: Any) -> Array:
        return self._terms(truth, answers)[0]

    def totals(self, truth: Any, answers: Any) -> Totals:
        return sum_terms(self._terms(truth, answers), truth)

    def _terms(self, truth: Any, answers: Any) -> tuple[Array, Array]:
        weights = self._call("weights", self._arguments(truth, answers)[:1])
        values = self._call("values", self._arguments(truth, answers))
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise ConfigError(f"the metric {self.name}: `weights` must be finite, and not below 0")
        if not weights.any():
            raise NothingCounts(f"the metric {self.name}: `weights` gives 0 to all that is scored")
        values = np.where(weights > 0, values, 0)
        if not np.isfinite(values).all():
            raise ConfigError(f"the metric {self.name}: `values` returned a number that is not finite")
        return values * weights, weights

    def _arguments(self, truth: Any, answers: Any) -> tuple[Any, ...]:
        assert isinstance(truth, ScoredRows) and truth.ratings
        probabilities = None if answers.probabilities is None else answers.probabilities.copy()
        return truth.ratings().copy(tables=False), Predictions(answers.mean.copy(), probabilities)

    def _create(self) -> Any:
        return self.ref.cls()

    def _call(self, method: str, arguments: tuple[Any, ...]) -> Array:
        # While reads are recorded, no stale bytecode stands in for an edited file.
        with self.ref.running(), recording():
            try:
                metric = self._create()
                seed_generators(0)
                answer = getattr(metric, method)(*arguments)
            except (Exception, SystemExit) as error:
                raise ConfigError(f"the metric {self.name} failed:\n{users_traceback(error)}") from None
        count = len(arguments[0])
        rule = f"the metric {self.name}: `{method}` must return one number for each of {count:,} cases"
        try:
            numbers = np.asarray(answer, np.float64)
        except (TypeError, ValueError):
            raise ConfigError(f"{rule}, not {answer!r:.60}") from None
        if numbers.shape != (count,):
            raise ConfigError(f"{rule}, not {f'shape {numbers.shape}' if numbers.ndim else answer}")
        return numbers


@dataclass(frozen=True, kw_only=True)
class ListMetricAdapter(MetricAdapter, AtK):
    k: int = ListMetric.k
    of_lists = True
    needs_top = True

    def _arguments(self, truth: ScoredLists, rankings: Rankings) -> tuple[Any, ...]:
        ranks = rankings.ranks[truth.relevant]
        is_hit = (ranks != NOT_IN_LIST) & (ranks <= self.k)
        hits = np.zeros((len(truth), self.k), bool)
        hits[truth.list_of[is_hit], ranks[is_hit] - 1] = True
        lists = TopLists(
            user=truth.user.copy(),
            top=rankings.top[:, : self.k].copy(),
            hits=hits,
            n_relevant=truth.n_relevant.copy(),
            users=truth.users.read_only(),
            items=truth.items.read_only(),
            _shares=truth.shares,
        )
        return (lists,)

    def _create(self) -> Any:
        metric = super()._create()
        metric.k = self.k
        return metric


def metric_name(source: str | type) -> str:
    """What heads a metric's column. A class has its import path there, by which `check` knows it."""
    if isinstance(source, str):
        return source if IMPORT_PATH.fullmatch(source) else find_metric(source).name
    return f"{source.__module__}:{source.__name__}"


def load_metric(source: str | type, folder: Path = Path()) -> Metric:
    """A file or module is looked for in `folder` first."""
    name = metric_name(source)
    if isinstance(source, type):  # its code cannot be fingerprinted, so no stored trial is ever reused
        return _adapt(name, CodeRef(name, uuid.uuid4().hex, source), k=None)
    if path := IMPORT_PATH.fullmatch(name):
        return _adapt(name, CodeRef.from_source(path["path"], folder), path["k"])
    return find_metric(name)


def _adapt(name: str, ref: CodeRef, k: str | None) -> Metric:
    cls = ref.cls
    if not issubclass(cls, RatingMetric | ListMetric):
        raise ConfigError(f"{name} must be a subclass of tarsbench.RatingMetric or tarsbench.ListMetric")
    if "values" in cls.__abstractmethods__:
        raise ConfigError(f"{name} has no method values")
    if not isinstance(getattr(cls, "lower_is_better", None), bool):
        raise ConfigError(f"{name} must set lower_is_better to True or False")
    title = str(cls.title or cls.__name__)
    files = ref.code.named_paths({}) if isinstance(ref.code, Sources) else []
    shared: dict[str, Any] = {
        "ref": ref,
        "fingerprint": repr([ref.fingerprint, *map(fingerprint, files)]),
        "lower_is_better": cls.lower_is_better,
        "is_weighted": cls.weights is not OwnMetric.weights,
    }
    if issubclass(cls, ListMetric):
        length = check_k(name, str(cls.k) if k is None else k)
        return ListMetricAdapter(name, title=f"{title}@{length}", k=length, **shared)
    if k is not None:
        raise ConfigError(f"{name} is a metric of ratings, so it takes no @k")
    return MetricAdapter(name, title=title, needs_probabilities=cls.needs_probabilities, **shared)

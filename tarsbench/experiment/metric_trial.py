"""Try a user's metrics on a baseline's answers, so that a fault in one shows before any model runs."""

from contextlib import suppress

from tarsbench.core.errors import ModelError
from tarsbench.core.interactions import Interactions
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.scorer import Scorer
from tarsbench.experiment.cells import Cell
from tarsbench.models.mean import Mean
from tarsbench.plugins.metric import ListMetricAdapter, MetricAdapter, NothingCounts
from tarsbench.splits.holdout import RandomSplit

TRIAL_ROWS = 20_000


def try_own_metrics(cells: list[Cell]) -> None:
    for dataset, metric in dict.fromkeys((cell.dataset, metric) for cell in cells for metric in cell.metrics):
        if isinstance(metric, MetricAdapter):
            with suppress(ModelError, NothingCounts):  # these few rows may hold nothing to score
                _try(metric, dataset.events[:TRIAL_ROWS])


def _try(metric: MetricAdapter, events: Interactions) -> None:
    plan = RandomSplit().plan(events)
    rules = RankRules()
    if isinstance(metric, ListMetricAdapter):
        from tarsbench.models.counts import Popular  # it needs Numba, which is slow to import

        answers = answer(Popular, plan, 0, Questions(rank=rules, list_length=metric.k))
    else:
        answers = answer(Mean, plan, 0, Questions(rate=True))
    Scorer(plan, rules).totals(metric, answers)

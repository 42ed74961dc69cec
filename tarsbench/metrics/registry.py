"""The metrics by name, and those that a run has unless it names others."""

import re

from tarsbench.core.errors import ConfigError, closest, suggesting
from tarsbench.metrics.base import Metric
from tarsbench.metrics.ranking import MAP, MRR, NDCG, Coverage, HitRate, Novelty, Precision, Recall
from tarsbench.metrics.rating import MAE, MSE, RMSE, Calibration, LogLoss

METRICS: dict[str, type[Metric]] = {
    "rmse": RMSE,
    "mae": MAE,
    "mse": MSE,
    "nll": LogLoss,
    "calibration": Calibration,
    "ndcg@k": NDCG,
    "recall@k": Recall,
    "precision@k": Precision,
    "hit@k": HitRate,
    "mrr@k": MRR,
    "map@k": MAP,
    "coverage@k": Coverage,
    "novelty@k": Novelty,
}
SYNONYMS = {"hr": "hit", "hitrate": "hit"}
MAX_K = 1000
IMPORT_PATH = re.compile(r"(?P<path>(.+\.py|[\w.]+):[^\W\d]\w*)(@(?P<k>.*))?")  # names a user's own metric
# Each has a table. The first also tunes and compares the models.
DEFAULT_METRICS = ["rmse", "mae", "nll"]
DEFAULT_LIST_METRICS = ["ndcg@10", "recall@10"]  # for models that only rank
# results.csv always has these columns: the first two before `seconds`, and the others after `params`.
MAIN_COLUMNS = ["rmse", "mae"]
FURTHER_COLUMNS = ["mse", "nll", "calibration"]


def find_metric(name: str) -> Metric:
    """The built-in metric of a name such as `mae` or `nDCG@10`."""
    kind, at, k = name.lower().partition("@")
    kind = SYNONYMS.get(kind, kind)
    key = f"{kind}@k" if at else kind
    if "," in name:
        raise ConfigError(f"'{name}' is several metrics; give --metric for each, or a list in a config")
    if kind.endswith(".py") or ":" in name:
        raise ConfigError(f"'{name}' is no import path; name the file and the class, as in my.py:Close")
    if key not in METRICS:
        # The k is left out of the comparison, or it would make any two metrics of lists look alike.
        names = {known.removesuffix("@k"): known.replace("@k", f"@{k or 10}") for known in METRICS}
        nearest = names.get(closest(kind, names) or "")
        raise ConfigError(suggesting("metric", name, names.values(), nearest))
    if not at:
        return METRICS[key](key)  # results.csv has its column already, in lower case
    check_k(name, k)
    return METRICS[key](name)


def check_k(name: str, k: str) -> int:
    if not (k.isdecimal() and 1 <= int(k) <= MAX_K):
        raise ConfigError(f"the k of the metric '{name}' must be a whole number from 1 to {MAX_K:,}")
    return int(k)


def standard_spelling(name: str) -> str:
    """One name for all the spellings of a built-in metric.

    >>> standard_spelling("HR@10")
    'hit@10'
    """
    kind, at, k = name.lower().partition("@")
    return SYNONYMS.get(kind, kind) + (f"@{int(k)}" if at else "")

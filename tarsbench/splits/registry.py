"""The splits, by the names that configs give their protocols."""

from tarsbench.splits.base import Split
from tarsbench.splits.cuts import Cut
from tarsbench.splits.holdout import RandomSplit, TimeSplit
from tarsbench.splits.kfold import Folds, KFold
from tarsbench.splits.leave_one_out import LeaveLastOut
from tarsbench.splits.online import OnlineSplit, StreamRules
from tarsbench.splits.rolling import Cuts, Rolling

SPLITS: dict[str, type[Split]] = {
    "cl": RandomSplit,
    "to": TimeSplit,
    "too": OnlineSplit,
    "loo": LeaveLastOut,
    "kfold": KFold,
    "rolling": Rolling,
}
DEFAULT_SPLIT = "to"
FALLBACK_SPLIT = "cl"  # the default for a dataset that has no time order or has a fixed split


class OwnRules(StreamRules):
    """The settings that only one protocol has, as a config may give them at its top."""

    cut: Cut | None = None
    cuts: Cuts | None = None
    folds: Folds | None = None

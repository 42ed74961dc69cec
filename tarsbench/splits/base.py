"""What every split has."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from numpy import ndarray as Array
from pydantic import Field

from tarsbench.core.interactions import Interactions
from tarsbench.core.requests import Horizon
from tarsbench.core.settings import Settings
from tarsbench.core.ties import DEFAULT_TIES, Ties, sort_by_time
from tarsbench.splits.plan import Plan

VALIDATION_PERCENT = 10
MAX_REFITS = 10_000
MAX_PARTS = 100  # folds or windows


class Rules(Settings):
    """Settings that a config may give once for all its protocols, or for one."""

    cold: Literal["skip", "score"] = "skip"
    ties: Ties | None = None  # None selects each protocol's default
    train_percent: int = Field(80, ge=1, le=99)
    refits: int = Field(99, ge=1, le=MAX_REFITS)


class Split(Rules):
    """A protocol: the order in which a model meets the rows, and which of them are scored.

    A subclass defines `plan` and `describe`. Any field that it adds is a setting of its entry in a config.
    """

    ties: Ties = DEFAULT_TIES

    needs_time: ClassVar[bool] = True
    named_dataset_ties: ClassVar[Ties] = DEFAULT_TIES  # the default of `ties` on a built-in dataset
    online: ClassVar[bool] = False  # whether a row may be learned once it has been answered
    takes_train_percent: ClassVar[bool] = True
    takes_given_split: ClassVar[bool] = True  # whether a dataset's own test rows can stand for its cut

    @classmethod
    def get_ignored_settings(cls) -> set[str]:
        """Return the names of the `Rules` that have no effect on this protocol."""
        applies = {"ties": cls.needs_time, "refits": cls.online, "train_percent": cls.takes_train_percent}
        return {name for name, has_effect in applies.items() if not has_effect}

    @classmethod
    def setting_names(cls) -> set[str]:
        return cls.model_fields.keys() - cls.get_ignored_settings()

    def parts(self) -> list["Split"]:
        """Its folds or windows, each a split with one plan. They are tuned apart, and their losses pooled."""
        return [self]

    @abstractmethod
    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        """Apply the split to ratings in file order. `given_test` marks a dataset's own test rows."""

    @abstractmethod
    def describe(self, plan: Plan, is_given: bool) -> str:
        """A few words on what `plan` did, for the report."""

    def validation(self, plan: Plan) -> Plan:
        """The plan on which candidate parameters are compared: by default, the last training rows."""
        cut = plan.tuning_stop * (100 - VALIDATION_PERCENT) // 100
        return plan.before(plan.tuning_stop).cut_at(cut)

    def objection(self, events: Interactions, given_test: Array | None) -> str | None:
        """Why the split cannot be applied, in words that follow its name; or None."""
        if given_test is not None and not self.takes_given_split:
            return "makes a split of its own, so give no test_path or test_rows"
        if not self.needs_time:
            return None
        if events.time is None:
            return "needs time, and there is no time column"
        if self.ties == "together" and events.time.min() == events.time.max():
            return "needs two distinct timestamps, and all rows have one; use cl, or set ties=sequential"
        if given_test is None or given_test.all():
            return None
        tests = events.time[given_test]
        last_training = events.time[~given_test].max()
        is_early = tests <= last_training if self.ties == "together" else tests < last_training
        if not is_early.any():
            return None
        only_tied = tests.min() == last_training
        hint = "they share the last training timestamp, so set ties=sequential" if only_tied else "use cl"
        return (
            f"needs the given test ratings to follow the training ratings, and {is_early.sum():,} of "
            f"{len(tests):,} do not; {hint}, or give no test_path or test_rows"
        )

    def in_zone(self, zone: str) -> Self:
        """The split with any date among its settings taken in a dataset's time zone."""
        return self

    def sort_events(self, events: Interactions, given_test: Array | None = None) -> Interactions:
        """Sort `events` by time under the rule for ties. The rows that `given_test` marks come last."""
        if given_test is not None:
            events = events[np.argsort(given_test, kind="stable")]
        return sort_by_time(events, self.ties)

    def arrange(self, ordered: Interactions) -> Plan:
        """A plan of these rows under this split's rules. It has no cut yet."""
        return Plan(
            ordered.renumbered(),
            score_from=0,
            fit_points=(),
            tuning_stop=0,
            validation=self.validation,
            online=self.online,
            ties_together=self.needs_time and self.ties == "together",
            scores_cold=self.cold == "score",
            horizon=self.next_step if self.online else "future",
        )

    @property
    def next_step(self) -> Horizon:
        """What comes next for a user, under the rule for ties."""
        return "moment" if self.ties == "together" else "event"

    def training_size(self, events: Interactions, given_test: Array | None) -> int:
        if given_test is None:
            return len(events) * self.train_percent // 100
        return int((~given_test).sum())

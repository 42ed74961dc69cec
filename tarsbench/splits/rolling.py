"""Rolling cuts: a model is fitted at each, and tested up to the next."""

from datetime import date
from itertools import pairwise
from typing import Annotated, Any, Self

from numpy import ndarray as Array
from pydantic import BeforeValidator, Field

from tarsbench.core.interactions import Interactions
from tarsbench.splits.base import MAX_PARTS, Split
from tarsbench.splits.cuts import Cut, cut_in_zone, cut_text, rows_before, span_text
from tarsbench.splits.plan import Plan


def _one_or_more(cuts: Any) -> Any:
    if isinstance(cuts, str):
        return [cut.strip() for cut in cuts.split(",")]
    return [cuts] if isinstance(cuts, int | float | date) else cuts


Cuts = Annotated[tuple[Cut, ...], BeforeValidator(_one_or_more), Field(min_length=1, max_length=MAX_PARTS)]


class Rolling(Split):
    """Each window runs from one of `cuts` to the next, and the last to the end of the data."""

    takes_train_percent = False
    takes_given_split = False

    cuts: Cuts = (70.0, 80.0, 90.0)

    def parts(self) -> list[Split]:
        return [Window(**dict(self), number=number) for number in range(len(self.cuts))]

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        raise NotImplementedError("each of its `parts` has a plan")

    def in_zone(self, zone: str) -> Self:
        return self.model_copy(update={"cuts": tuple(cut_in_zone(cut, zone) for cut in self.cuts)})

    def objection(self, events: Interactions, given_test: Array | None) -> str | None:
        if objection := super().objection(events, given_test):
            return objection
        names = ["the start", *map(cut_text, self.cuts), "the end"]
        rows = [0, *self._cut_rows(self.arrange(events.in_time_order())), len(events)]
        for (first, second), (start, stop) in zip(pairwise(names), pairwise(rows), strict=True):
            if start > stop:
                return f"needs its cuts in order, and {first} is after {second}"
            if start == stop:
                hint = ", and tied rows are not split; choose other `cuts`" if self.ties == "together" else ""
                return f"has no event between {first} and {second}; {span_text(events)}{hint}"
        return None

    def describe(self, plan: Plan, is_given: bool) -> str:
        return f"fitted at {', '.join(map(cut_text, self.cuts))}, and tested up to the next"

    def _cut_rows(self, stream: Plan) -> list[int]:
        rows = [rows_before(stream.events, cut) for cut in self.cuts]
        return [row if row == len(stream.events) else int(stream.group_start(row)) for row in rows]


class Window(Rolling):
    number: int  # from 0

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        stream = self.arrange(self.sort_events(events))
        rows = [*self._cut_rows(stream), len(events)]
        return stream.before(rows[self.number + 1]).cut_at(rows_before(events, self.cuts[self.number]))

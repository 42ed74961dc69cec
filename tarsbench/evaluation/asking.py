"""Which questions a model is asked, and asking them."""

from dataclasses import dataclass

from tarsbench.core import clock
from tarsbench.core.answers import Answers
from tarsbench.core.model import ModelFactory
from tarsbench.evaluation.lists import By, RankRules
from tarsbench.evaluation.rate import Rate
from tarsbench.evaluation.timed import Timed, divide_time
from tarsbench.evaluation.walk import walk
from tarsbench.splits.plan import Plan


@dataclass(frozen=True)
class Questions:
    rate: bool = False
    rank: RankRules | None = None  # None for no ranking
    list_length: int = 0  # how much of each list to keep, beside the ranks
    by: By = "rating"
    in_blocks: bool | None = None  # see `walk`


def answer(create: ModelFactory, plan: Plan, seed: int, questions: Questions) -> Answers:
    """The answers of a model from `create` for the plan's scored rows."""
    rate = Rate(plan) if questions.rate else None
    rank = None
    if questions.rank:
        from tarsbench.evaluation.rank import Rank  # it needs Numba, which is slow to import

        rank = Rank(plan, seed, questions.rank, questions.list_length, questions.by)
    timed = [Timed(question) for question in (rate, rank) if question]
    started = clock.now()
    walk(create, plan, seed, timed, questions.in_blocks)
    timing = divide_time(clock.now() - started, timed)
    return Answers(rate.answers() if rate else None, rank.answers() if rank else None, timing)

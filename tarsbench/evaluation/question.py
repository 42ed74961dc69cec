"""What a model is asked about the scored rows of a plan."""

from abc import ABC, abstractmethod

from numpy import ndarray as Array

from tarsbench.core.model import Learner
from tarsbench.splits.plan import Plan


class Question(ABC):
    """Collects one model's answers for `rows`. `walk` decides what the model has learned when it is asked."""

    def __init__(self, plan: Plan, rows: Array) -> None:
        self.plan = plan
        self.rows = rows

    @abstractmethod
    def ask(self, model: Learner, part: slice, learned: int) -> None:
        """Have a model that has learned the first `learned` rows answer for `rows[part]`."""

    @abstractmethod
    def stand_in(self, part: slice) -> None:
        """Answer for `rows[part]`, which come before any model has been fitted."""

    @abstractmethod
    def can_stream(self, model: Learner) -> bool:
        """Whether the model has the method that `stream` needs."""

    @abstractmethod
    def stream(self, model: Learner) -> None:
        """Have a model that has learned nothing answer and learn an online plan in its own loop."""

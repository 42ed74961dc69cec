"""Time a model's answers apart from its learning."""

from collections.abc import Sequence

from tarsbench.core import clock
from tarsbench.core.model import Learner
from tarsbench.core.timing import Timing
from tarsbench.evaluation.question import Question


class Timed(Question):
    """Passes everything on to a question, and adds up the time that its answers take."""

    def __init__(self, question: Question) -> None:
        super().__init__(question.plan, question.rows)
        self.question = question
        self.seconds = 0.0
        self.has_streamed = False

    def ask(self, model: Learner, part: slice, learned: int) -> None:
        started = clock.now()
        self.question.ask(model, part, learned)
        self.seconds += clock.now() - started

    def stand_in(self, part: slice) -> None:
        started = clock.now()
        self.question.stand_in(part)
        self.seconds += clock.now() - started

    def can_stream(self, model: Learner) -> bool:
        return self.question.can_stream(model)

    def stream(self, model: Learner) -> None:
        self.has_streamed = True
        self.question.stream(model)


def divide_time(seconds: float, questions: Sequence[Timed]) -> Timing:
    """Of the `seconds` of a walk, what did not go into answers went into learning."""
    if any(question.has_streamed for question in questions):
        return Timing(stream=seconds)
    predict = sum(question.seconds for question in questions)
    return Timing(fit=seconds - predict, predict=predict)

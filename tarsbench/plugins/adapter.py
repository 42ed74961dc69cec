"""Give a user's model the whole model interface. It runs in its sandbox, on copies of what it is shown."""

from typing import Any

import numpy as np

from tarsbench.core.errors import ModelError
from tarsbench.core.interactions import Interactions, Predictions, Queries, Ratings
from tarsbench.core.model import Learner, ModelParams
from tarsbench.core.requests import Requests
from tarsbench.core.state import State, export_state, import_state
from tarsbench.plugins.evaluation_mode import EvaluationMode
from tarsbench.plugins.sandbox import Sandbox


class Adapter(Learner):
    """`inner` is the user's instance. Its other attributes can be read through the adapter, and its
    `Traits` say which methods may be called.
    """

    def __init__(self, inner: Any, sandbox: Sandbox) -> None:
        self.inner = inner
        self.sandbox = sandbox
        self._evaluation_mode = EvaluationMode(inner)

    @property
    def __wrapped__(self) -> Any:
        return self.inner

    def __repr__(self) -> str:
        return f"<{type(self.inner).__name__}, a model of your own>"

    def __getattr__(self, name: str) -> Any:
        if name == "inner":  # not set yet, while it is being copied
            raise AttributeError(name)
        return getattr(self.inner, name)

    def fit(self, events: Interactions, validation: Interactions | None = None) -> None:
        if validation is None:
            self._call("fit", events.copy())
        else:
            self._call("fit", events.copy(), validation=validation.copy())

    def predict(self, queries: Queries) -> Predictions:
        return Predictions.of(self._score("predict", queries.copy(tables=False)))

    def update(self, events: Interactions) -> None:
        self._call("update", events.copy(tables=False))

    def stream(self, ratings: Ratings, starts: np.ndarray) -> Predictions:
        return Predictions.of(self._call("stream", ratings.copy(), starts.copy()))

    def score_items(self, requests: Requests) -> Any:
        return self._score("score_items", requests.copy())

    def score_stream(self, events: Interactions, requests: Requests, visible: np.ndarray) -> Any:
        return self._call("score_stream", events.copy(tables=False), requests.copy(), visible.copy())

    def remarks(self, events: Interactions) -> list[str]:
        return self._call("remarks", events.copy()) if isinstance(self.inner, Learner) else []

    def state(self) -> State:
        if self._keeps_own_state:
            return self._call("state")
        if not hasattr(self.inner, "__dict__"):
            raise ModelError("cannot save a class with slots")
        with self.sandbox.entered():  # where the classes of its networks are found
            return export_state([vars(self.inner)], owner=type(self.inner))

    def restore(self, state: State) -> None:
        if not self._keeps_own_state:
            with self.sandbox.entered():
                stored = import_state(state, owner=type(self.inner))
            vars(self.inner).update(stored[-1])  # format 1 has the scale before them
            return
        from_constructor = dict(vars(self.inner))
        self._call("restore", state)
        for name, value in from_constructor.items():  # `Learner.restore` takes private ones for caches
            vars(self.inner).setdefault(name, value)

    @property
    def _keeps_own_state(self) -> bool:
        if not isinstance(self.inner, Learner):
            return False
        has_called_super = isinstance(getattr(self.inner, "params", None), ModelParams)
        return has_called_super or type(self.inner).state is not Learner.state

    def _score(self, method: str, argument: Queries | Requests) -> Any:
        with self.sandbox.entered():
            return self._evaluation_mode.call(lambda: self._call(method, argument))

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        with self.sandbox.entered():
            try:
                return getattr(self.inner, method)(*arguments, **keywords)
            except SystemExit as error:
                raise ModelError(f"the model tried to end the program in `{method}`: {error!r}") from None

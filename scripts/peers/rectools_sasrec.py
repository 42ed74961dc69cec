"""RecTools' SASRec as a tarsbench ranker.

Before Python 3.13, RecTools needs NumPy 1 and tarsbench needs NumPy 2. So `SASRec` runs this file as a child
process in RecTools' own environment, which `make bench` builds. Each side imports only what it has.

Our `sasrec` with `length=200` and a negative for each item has the same width, blocks, heads and length, and
also a softmax over all items, in float32. These differ:

- An epoch here predicts each user's last 200 events, in rows that are padded to 200. Ours predicts all but a
  user's first event and those held out, in rows that it cuts from all the histories laid end to end.
- A step here takes 128 users, and ours 2,000 events, so ours takes about ten times as many steps on ML-1M.
- The dropout here is 0.2, also within attention, and Adam's rate 0.001. Ours are 0.1 and 0.003.
- Ours leaves seen items out of the softmax, favours recent items, averages its weights, and validates.
"""

import os
import pickle
import subprocess
import sys
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from tarsbench import Interactions
    from tarsbench.core.requests import Requests

PYTHON = os.environ.get("RECTOOLS_PYTHON", Path(__file__).parents[2] / ".venv-rectools/bin/python")
PICKLE_PROTOCOL = 4  # the last in which NumPy 1 reads the arrays of NumPy 2


class SASRec:
    """The full softmax on the CPU, with RecTools' defaults but for the size. `batch_size` counts users."""

    needs_time = True

    def __init__(
        self,
        width: int = 64,
        blocks: int = 2,
        heads: int = 2,
        length: int = 200,
        epochs: int = 1,
        dropout: float = 0.2,
        batch_size: int = 128,
    ) -> None:
        self.settings = {
            "n_factors": width,
            "n_blocks": blocks,
            "n_heads": heads,
            "session_max_len": length,
            "epochs": epochs,
            "dropout_rate": dropout,
            "batch_size": batch_size,
        }

    def fit(self, events: "Interactions") -> None:
        from tarsbench.core import clock
        from tarsbench.core.threads import thread_count
        from tarsbench.experiment.executors.worker import worker_environment

        with clock.paused():  # imports are no part of a model's time
            environment = os.environ | worker_environment(thread_count.get()()) | {"CUDA_VISIBLE_DEVICES": ""}
            pipe = subprocess.PIPE
            self._child = subprocess.Popen([PYTHON, __file__], stdin=pipe, stdout=pipe, env=environment)
            # That closes the pipe and waits for the child's end, which is off the clock too.
            weakref.finalize(self, clock.paused()(self._child.communicate))
            self._ask("fit", self.settings, np.zeros(3, int), np.arange(3))
        order = np.argsort(events.time, kind="stable")
        self._ask("fit", self.settings, events.user[order], events.item[order])

    def score_items(self, requests: "Requests") -> np.ndarray:
        return self._ask("score", requests.owner, requests.history.item, (len(requests), requests.n_items))

    def _ask(self, *question: Any) -> Any:
        pickle.dump(question, self._child.stdin, PICKLE_PROTOCOL)
        self._child.stdin.flush()
        return pickle.load(self._child.stdout)


class Child:
    """The side that has RecTools."""

    def fit(self, settings: dict[str, Any], user: np.ndarray, item: np.ndarray) -> None:
        from pytorch_lightning import seed_everything
        from rectools.models import SASRecModel

        seed_everything(0)
        self.model = SASRecModel(loss="softmax", **settings).fit(dataset_of(user, item))

    def score(self, user: np.ndarray, item: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """An item that RecTools has not met comes last. A history with no other gets equal scores."""
        scores = np.full(shape, -np.inf, np.float32)
        known = self.model.data_preparator.get_known_item_ids().astype(int)
        users = np.unique(user[np.isin(item, known)])
        if len(users):
            lists = self.model.recommend(users, dataset_of(user, item), k=len(known), filter_viewed=False)
            scores[lists.user_id.astype(int), lists.item_id.astype(int)] = lists.score
        return scores


def dataset_of(user: np.ndarray, item: np.ndarray) -> Any:
    """The events are in time order. Their places serve as times, so that equal times keep our order."""
    from rectools.dataset import Dataset

    time = pd.to_datetime(np.arange(len(user)), unit="s")
    return Dataset.construct(pd.DataFrame({"user_id": user, "item_id": item, "weight": 1, "datetime": time}))


def serve() -> None:
    """Answer the parent until it closes the pipe."""
    child, questions, answers = Child(), sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # or what a library prints would garble an answer
    while questions.peek():
        method, *arguments = pickle.load(questions)
        pickle.dump(getattr(child, method)(*arguments), answers, PICKLE_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve()

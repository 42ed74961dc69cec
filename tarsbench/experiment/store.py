"""Finished tasks, one file each, named by all that they are known to depend on.

What else a user's model read is known only once it has run, so that stands inside the file.
"""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tarsbench.core.answers import Answers
from tarsbench.core.errors import DataError
from tarsbench.core.files import read_archive, write_archive
from tarsbench.core.libraries import installed_at
from tarsbench.experiment.tasks import Outcome, Task
from tarsbench.plugins.reads import fingerprint, is_content


class Store:
    """One run's view of the folder. Failures are kept for this run only, so that the next one tries again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.failures: dict[str, Outcome] = {}
        self.contents: dict[str, str] = {}  # of each file that a model read, as this run first met it
        self.installed_at = cache(installed_at)

    def has(self, task: Task) -> bool:
        """Whether the task has an outcome that it would have again now."""
        if task.key in self.failures:
            return True
        header, _ = self._read(task)
        if not header:
            return False
        return (
            all(self.installed_at(name) == time for name, time in header["libraries"].items())
            and all(fingerprint(path) == digest for path, digest in header["files"].items())
            and not self._changed(header["files"])
        )

    def __getitem__(self, task: Task) -> Outcome:
        if task.key in self.failures:
            return self.failures[task.key]
        header, arrays = self._read(task)
        if not header:
            return Outcome(error=f"its stored result in {self.folder} has gone")
        return Outcome(header["seconds"], header["score"], header["metric"], Answers.from_arrays(arrays))

    def put(self, task: Task, outcome: Outcome) -> None:
        if changed := self._changed(outcome.files):
            outcome = Outcome(error=f"{changed[0]} changed while the model's cells ran; run again")
        if outcome.error:
            self.failures[task.key] = outcome
            return
        arrays = outcome.answers.arrays() if outcome.answers else {}
        header = {
            "seconds": outcome.seconds,
            "score": outcome.score,
            "metric": outcome.metric,
            "files": outcome.files,
            "libraries": {name: self.installed_at(name) for name in outcome.libraries},
        }
        write_archive(self.folder / f"{task.key}.npz", header, arrays)

    def _read(self, task: Task) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        try:
            return read_archive(self.folder / f"{task.key}.npz")
        except (FileNotFoundError, DataError):  # a damaged file is made again
            return {}, {}

    def _changed(self, files: dict[str, str]) -> list[str]:
        """The files that other tasks of this run found with another content."""
        contents = {path: digest for path, digest in files.items() if is_content(digest)}
        return [path for path, digest in contents.items() if self.contents.setdefault(path, digest) != digest]

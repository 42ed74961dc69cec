"""Progress bars, which show only where the log shows information."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)
BAR_SECONDS, LOG_SECONDS = 0.1, 30  # between two lines of progress on a terminal, and in a log


def progress_bar(title: str, total: int, unit: str, steps: Iterable[Any] | None = None) -> tqdm:
    """It passes `steps` on and counts them. Without them, its `update` counts."""
    return tqdm(
        steps,
        title,
        total=total,
        unit=unit,
        disable=total < 2 or not log.isEnabledFor(logging.INFO),
        mininterval=BAR_SECONDS if sys.stderr.isatty() else LOG_SECONDS,
    )

"""Units of time. `Interactions.time` counts nanoseconds, and `Interactions.seconds` seconds."""

import numpy as np

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 60 * SECONDS_PER_MINUTE
SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR

# In nanoseconds.
SECOND = 10**9
MINUTE = SECONDS_PER_MINUTE * SECOND
HOUR = SECONDS_PER_HOUR * SECOND
DAY = SECONDS_PER_DAY * SECOND


def to_seconds(time: np.ndarray) -> np.ndarray:
    """Nanoseconds as float64 seconds."""
    whole, part = np.divmod(time, SECOND)
    return whole + part / SECOND


def iso(time: int) -> str:
    """Nanoseconds since 1970 as text, to the second.

    >>> iso(DAY)
    '1970-01-02T00:00:00Z'
    """
    return f"{np.datetime64(int(time) // SECOND, 's')}Z"

"""The context: numbers that describe a request, and so are the same for all items."""

import math

from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper
from tarsbench.models.compiled.linalg import fill
from tarsbench.models.trail.request import MIDDLING, Request, pause_before, total_weight

FACTS = 10
VISIT = 1800  # seconds
LOOK_BACK = 100  # events
LATEST_ITEMS = 10


def context_size(n_signals: int) -> int:
    return FACTS + 2 * n_signals


@helper
def describe(out: Array, request: Request, signals: Array) -> None:
    """Facts about the history, the signals' mean over its latest items, and those of its last.

    With the last two, the network can ask whether an item is as popular, say, as the user's latest.
    """
    fill(out, 0)
    seconds = request.history.seconds[-LOOK_BACK:]
    out[0] = 1
    out[1] = len(seconds) == 0
    if not len(seconds):
        return

    in_moment = in_visit = 0
    for time in seconds:
        in_moment += time == seconds[-1]
        in_visit += time > seconds[-1] - VISIT
    pause = pause_before(request)
    pause_before_moment = max(seconds[-1] - seconds[max(len(seconds) - in_moment - 1, 0)], 0)
    # Each is scaled to about 1.
    out[2] = pause == 0
    out[3] = pause > VISIT
    out[4] = math.log1p(pause) / 5
    out[5] = math.log1p(pause_before_moment) / 5
    out[6] = math.log(in_moment) / 2
    out[7] = math.log(in_visit) / 3
    out[8] = math.log(len(request.history.item)) / 3 - 1
    out[9] = request.history.stars[-1] / 2

    recent = request.recent
    total = total_weight(recent, MIDDLING)
    of_latest, of_last = out[FACTS:], out[FACTS + len(signals) :]
    for k, item in enumerate(recent.item[:LATEST_ITEMS]):
        for row in range(len(signals)):
            half = signals[row, item] / 2
            of_latest[row] += half * recent.weights[MIDDLING, k] / total
            if k == 0:
                of_last[row] = half

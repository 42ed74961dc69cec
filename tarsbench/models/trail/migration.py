"""Migrate the state of a Trail that version 0.2.0 saved, which has the signal `order`."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.linalg import pad
from tarsbench.models.trail.context import FACTS, context_size
from tarsbench.models.trail.network import Weights
from tarsbench.models.trail.practice import Questions
from tarsbench.models.trail.signals import SIGNALS

REMOVED_SIGNAL = "order"
REMOVED_ROW_COUNT = 3


def remove_order_signal(names: list[str], weights: Weights, examples: Questions) -> tuple[Weights, Questions]:
    """Delete the signal's rows from the weights and from the stored training examples.

    Args:
        names: The saved model's signals, in the order of their rows.
        weights, examples: Its state, which is not modified.

    Returns:
        The weights and examples of a model that scores as if the signal were always 0.
    """
    row_counts = {signal.name: signal.rows for signal in SIGNALS} | {REMOVED_SIGNAL: REMOVED_ROW_COUNT}
    is_kept = np.repeat([name != REMOVED_SIGNAL for name in names], [row_counts[name] for name in names])
    signal_rows = np.flatnonzero(is_kept)
    context_rows = np.r_[:FACTS, FACTS + signal_rows, FACTS + len(is_kept) + signal_rows]
    assert len(context_rows) == context_size(len(signal_rows))

    def select_columns(array: Array, columns: Array) -> Array:
        return pad(array[..., columns])

    weights = weights._replace(
        mix=select_columns(weights.mix[:, :, context_rows], signal_rows),
        bias=pad(weights.bias[:, :, context_rows]),
        hidden=select_columns(weights.hidden, signal_rows),
    )
    examples = examples._replace(
        context=select_columns(examples.context, context_rows),
        signals=pad(examples.signals[:, :, signal_rows]),
    )
    return weights, examples

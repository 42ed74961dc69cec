"""Hold out some users' last events, and see how well a network predicts them."""

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from tarsbench.core.requests import SCORES_AT_ONCE
from tarsbench.models.sasrec.network import Transformer
from tarsbench.models.sasrec.sequences import Sequences

MOST_HELD_OUT = 2000  # events; more would slow each epoch, and hardly change where training stops


def hold_out_last(sequences: Sequences, share: float, rng: np.random.Generator) -> Array:
    """The last events of random users who have an earlier one: at most `share` of the targets."""
    targets = sequences.targets()
    is_last = np.diff(sequences.user, append=-1) != 0
    candidates = targets[is_last[targets]]
    count = min(int(share * len(targets)), MOST_HELD_OUT)
    return rng.permutation(candidates)[:count]


def validation_losses(
    network: Transformer, sequences: Sequences, events: Array, exclude_seen: bool
) -> Tensor:
    """For each of `events`, one minus the nDCG of the whole list.

    Cross-entropy would stop too soon: on sparse data it rises while the lists are still getting better.
    """
    ranks = []
    at_once = max(SCORES_AT_ONCE // sequences.n_items, 1)
    for first in range(0, len(events), at_once):
        stops = events[first : first + at_once]
        starts = np.searchsorted(sequences.user, sequences.user[stops])
        scores = network.score(sequences.item, starts, stops).cpu().numpy()
        for row, start, stop in zip(scores, starts, stops, strict=True):
            is_ahead = row > row[sequences.item[stop]]
            if exclude_seen:
                is_ahead[sequences.item[start:stop]] = False
            ranks.append(1 + np.count_nonzero(is_ahead))
    return 1 - 1 / torch.log2(1 + torch.tensor(ranks))

"""The softmax loss, estimated from negative items that a whole batch shares."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

POPULARITY_POWER = 0.5  # between 0, which draws all items alike, and 1, which hardly ever draws a rare one
LOG2_E = math.log2(math.e)  # powers of 2 take half the time of those of e
# In powers of 2, for a negative against the target. Far lower odds are slow to work with, and far higher
# ones overflow. A network that has not diverged gives no odds so high.
MOST_ODDS = 70
LOGITS_AT_ONCE = 2**17  # on a CPU, so that they stay in its cache
FEWEST_AT_ONCE = 256  # events; a product with fewer rows is slow


class Losses(NamedTuple):
    """Each event's loss, and the gradients of their sum."""

    of_events: Tensor  # (events,)
    gradients: tuple[Tensor, Tensor, Tensor]  # by the outputs, the targets and the negatives


def sampling_chances(counts: Array, negatives: int) -> Array:
    """Each item's chance to be among a batch's negatives, of which there are about `negatives`."""
    if len(counts) <= negatives:
        return np.ones(len(counts))
    weights = (counts + 1) ** POPULARITY_POWER
    chances = np.minimum(negatives * weights / weights.sum(), 1)
    chances[counts.argmax()] = 1  # so that no batch is without a negative
    return chances


@torch.no_grad()
def softmax_losses(
    outputs: Tensor, targets: Tensor, negatives: Tensor, chances: Tensor, left_out: Array
) -> Losses:
    """The cross-entropy of each event's target against the negatives.

    That is log(1 + the sum of the negatives' odds against the target). The odds are the largest array in
    training, and autograd would make several of their size. Here a few events' odds are made, used for the
    loss and for the gradients, and overwritten.

    Args:
        outputs: The transformer's, of shape (events, width).
        targets: The embeddings of the items that came next, of the same shape.
        negatives: The embeddings of the sampled items, of shape (negatives, width).
        chances: The chance that each had to be sampled, of shape (negatives,).
        left_out: Places in the flattened array of shape (events, negatives), row by row. They must include
            any negative that is the event's target.
    """
    n_events, n_negatives = len(outputs), len(negatives)
    at_once = max(LOGITS_AT_ONCE // max(n_negatives, 1), FEWEST_AT_ONCE) if outputs.is_cpu else n_events
    # Two more columns let the product subtract the target's logit, and the logarithm of the chance.
    # That is the log-Q correction: an item that is sampled one time in ten stands for ten.
    target_logits = torch.linalg.vecdot(outputs, targets)
    left = torch.column_stack([outputs, -target_logits, torch.ones_like(target_logits)]) * LOG2_E
    right = torch.column_stack([negatives, torch.ones_like(chances), -chances.log()])
    places = torch.from_numpy(left_out).to(outputs.device, non_blocking=True)

    room = outputs.new_empty(min(at_once, n_events), n_negatives)
    totals = outputs.new_empty(n_events, 1)
    by_outputs, by_negatives = torch.empty_like(outputs), torch.zeros_like(negatives)
    for first in range(0, n_events, at_once):
        part = slice(first, first + at_once)
        odds = torch.mm(left[part], right.T, out=room[: n_events - first])
        odds.clamp_(-MOST_ODDS, MOST_ODDS).exp2_()
        start, stop = left_out.searchsorted([part.start * n_negatives, part.stop * n_negatives])
        odds.view(-1).index_fill_(0, places[start:stop] - first * n_negatives, 0)
        torch.sum(odds, 1, keepdim=True, out=totals[part])
        # The derivative by a negative's logit is its softmax, odds / (1 + total).
        torch.mm(odds, negatives, out=by_outputs[part])
        by_negatives.addmm_(odds.T, outputs[part] / (1 + totals[part]))

    by_target_logits = -totals / (1 + totals)
    by_outputs.div_(1 + totals).addcmul_(by_target_logits, targets)
    return Losses(totals.log1p().squeeze(1), (by_outputs, by_target_logits * outputs, by_negatives))

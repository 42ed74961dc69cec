"""Train the transformer, and keep a moving average of its weights."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from tarsbench.core.errors import Diverged
from tarsbench.core.threads import in_parallel
from tarsbench.models.networks import MovingAverage, repeatable
from tarsbench.models.sasrec.loss import sampling_chances, softmax_losses
from tarsbench.models.sasrec.network import SPARE_MASKS, Dropout, DropoutPool, Transformer
from tarsbench.models.sasrec.sequences import LeftOut, Sequences

ADAM_BETAS = 0.9, 0.98  # the paper's
FEWEST_IN_PART = 500  # events; a smaller part would spend much of its time in Python


class Part(NamedTuple):
    """Some of a batch's rows, with their share of its dropout."""

    rows: Array  # events, of shape (rows, length)
    dropout: Dropout


class Gradients(NamedTuple):
    """What one part adds to a step."""

    losses: Tensor  # (events,)
    items: Tensor  # those that were looked up, with repeats
    by_items: Tensor  # (items, width)
    by_layers: list[Tensor]  # in the order of `Trainer.layers`


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Each of our threads has its own setting. PyTorch's idle ones would spin on the cores that ours need."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Trainer:
    """Teaches `network` to predict each event from those before it. `average` is the one to score with."""

    def __init__(self, network: Transformer, sequences: Sequences, params: Any, exclude_seen: bool) -> None:
        self.network = network
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self.device = network.item_embedding.weight.device
        # A step's operations are too small for PyTorch's threads to share, so as many of ours share a batch.
        self.threads = torch.get_num_threads() if self.device.type == "cpu" else 1
        self.layers = [each for each in network.parameters() if each is not network.item_embedding.weight]
        self.by_embeddings = torch.empty_like(network.item_embedding.weight)  # kept, as it may be large
        self.sequences = sequences
        self.params = params
        self.left_out = LeftOut(sequences, exclude_seen)
        counts = np.bincount(sequences.item, minlength=sequences.n_items)
        self.chances = sampling_chances(counts, params.negatives)
        self.optimizer = _optimizer(network, params)
        self.moving_average = MovingAverage(network, self.average, params.averaging)

    def run_epoch(self, targets: Array, rng: np.random.Generator) -> None:
        """Learn each of the events in `targets` once."""
        params = self.params
        n_rows = max(params.batch_size // params.length, 1)
        batches = list(self.sequences.batches(targets, (n_rows, params.length), rng))
        full_size = n_rows * params.length
        pool = DropoutPool(params.dropout, full_size * params.width, rng, self.device)
        total = torch.zeros((), device=self.device)
        with repeatable(self.device), _one_torch_thread():
            for batch in batches:
                negatives = self.sample_negatives(rng)
                parts = self.parts_of(batch, pool, rng)
                # A small batch weighs less.
                total += self.backpropagate(parts, negatives, weight=1 / full_size).sum()
                self.optimizer.step()
                self.moving_average.update(len(batches))
        if not total.isfinite():
            raise Diverged

    def sample_negatives(self, rng: np.random.Generator) -> Array:
        """Each item is taken or not by its own chance, so none comes twice."""
        return np.flatnonzero(rng.random(len(self.chances)) < self.chances)

    def parts_of(self, batch: Array, pool: DropoutPool, rng: np.random.Generator) -> list[Part]:
        """A part for each thread. An event's dropout does not depend on how the batch is cut."""
        count = min(self.threads, len(batch), max(batch.size // FEWEST_IN_PART, 1))
        mask_starts = rng.integers(SPARE_MASKS, size=self.network.n_dropouts)
        parts = []
        for rows in np.array_split(batch, count):
            parts.append(Part(rows, pool.dropout(mask_starts)))
            mask_starts = mask_starts + rows.size * self.params.width
        return parts

    def backpropagate(self, parts: list[Part], negatives: Array, weight: float = 1) -> Tensor:
        """Each event's loss. The network gets the gradients of their sum, times `weight`."""
        found = in_parallel(lambda part: self._gradients(part, negatives, weight), parts)
        self.network.item_embedding.weight.grad = self.by_embeddings.zero_()
        for part in found:
            self.by_embeddings.index_add_(0, part.items, part.by_items)
        for weights, *gradients in zip(self.layers, *(part.by_layers for part in found), strict=True):
            weights.grad = reduce(Tensor.add_, gradients)
        return torch.cat([part.losses for part in found])

    @_one_torch_thread()
    def _gradients(self, part: Part, negatives: Array, weight: float) -> Gradients:
        """It writes to nothing that the parts share."""
        events = part.rows.ravel()
        inputs = self.sequences.item[events - 1]
        targets = self.sequences.item[events]

        # Autograd stays out of the look-up, where it would make a gradient as large as the catalogue.
        items = self._tensor(np.r_[inputs, targets, negatives])
        embedded = self.network.item_embedding.weight.detach().index_select(0, items)
        of_inputs, of_targets, of_negatives = embedded.split([len(inputs), len(targets), len(negatives)])
        of_inputs.requires_grad_()
        user = self._tensor(self.sequences.user[part.rows])
        outputs = self.network(of_inputs.unflatten(0, user.shape), user, part.dropout).flatten(0, 1)

        chances = self._tensor(self.chances[negatives]).float()
        left_out = self.left_out.places(events, negatives)
        losses, gradients = softmax_losses(outputs, of_targets, of_negatives, chances, left_out)
        by_outputs, by_targets, by_negatives = (gradient.mul_(weight) for gradient in gradients)
        by_inputs, *by_layers = torch.autograd.grad(outputs, [of_inputs, *self.layers], by_outputs)
        return Gradients(losses, items, torch.cat([by_inputs, by_targets, by_negatives]), by_layers)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)  # or each copy waits for the GPU


def _optimizer(network: Transformer, params: Any) -> torch.optim.Optimizer:
    """Biases and the norms' gains do not decay."""
    matrices = [weights for weights in network.parameters() if weights.ndim == 2]
    vectors = [weights for weights in network.parameters() if weights.ndim == 1]
    groups = [
        {"params": matrices, "weight_decay": params.weight_decay},
        {"params": vectors, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, params.learning_rate, ADAM_BETAS, fused=True)

"""Train a user tower and an item tower, and keep a moving average of their weights."""

import copy
from typing import Any, NamedTuple

import torch
from numpy import ndarray as Array
from torch import Tensor, nn

from tarsbench.core.errors import Diverged
from tarsbench.models.networks import MovingAverage, repeatable

CHUNK_ROWS = 32_768  # that a tower or a product takes at a time outside training, to bound memory
# By default an epoch has this many batches, unless they would be too small to be fast.
BATCHES_PER_EPOCH = 100
MIN_BATCH_SIZE = 2048


class TowerInputs(NamedTuple):
    """What one tower reads in training."""

    keys: Tensor  # (ratings,) index * n_contexts + context
    n_contexts: int
    attributes: list[Tensor]  # each (users or items, its width)

    def vectors(self, tower: nn.Module, rows: Tensor, generator: torch.Generator | None) -> Tensor:
        """The tower's vector for each rating in `rows`. It runs only once for each distinct key."""
        keys, key_of_row = self.keys[rows].unique(return_inverse=True)
        index = keys // self.n_contexts
        context = keys % self.n_contexts
        attributes = [tokens[index] for tokens in self.attributes]
        return tower(index + 1, attributes, context, generator).index_select(0, key_of_row)


class Trainer:
    """Fits `towers` to `target`, of shape (ratings,). `average` holds the towers that are to predict."""

    def __init__(self, towers: nn.ModuleList, inputs: list[TowerInputs], target: Tensor, params: Any) -> None:
        self.towers = towers
        self.average = copy.deepcopy(towers).eval().requires_grad_(False)
        self.inputs = inputs
        self.target = target
        self.optimizer = _optimizer(towers, params)
        self.batch_size = params.batch_size or max(len(target) // BATCHES_PER_EPOCH, MIN_BATCH_SIZE)
        self.moving_average = MovingAverage(towers, self.average, params.averaging)

    def run_epoch(self, rows: Array, dropout: torch.Generator) -> float:
        """Learn the ratings of `rows` in that order, and return their mean squared error."""
        device = self.target.device
        batches = torch.tensor(rows, device=device).split(self.batch_size)
        total = torch.zeros((), device=device)
        with repeatable(device):
            for batch in batches:
                loss = self._errors(self.towers, batch, dropout).square().mean()
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                self.moving_average.update(len(batches))
                total += loss.detach() * len(batch)
        if not total.isfinite():
            raise Diverged
        return float(total) / len(rows)

    def validation_errors(self, rows: Array) -> Tensor:
        """The errors of the averaged towers on the ratings of `rows`."""
        chunks = torch.tensor(rows, device=self.target.device).split(CHUNK_ROWS)
        return torch.cat([self._errors(self.average, chunk) for chunk in chunks])

    def _errors(self, towers: nn.ModuleList, rows: Tensor, dropout: torch.Generator | None = None) -> Tensor:
        user_tower, item_tower = towers
        user_inputs, item_inputs = self.inputs
        user_vectors = user_inputs.vectors(user_tower, rows, dropout)
        item_vectors = item_inputs.vectors(item_tower, rows, dropout)
        return torch.linalg.vecdot(user_vectors, item_vectors) - self.target[rows]


def _optimizer(towers: nn.Module, params: Any) -> torch.optim.Optimizer:
    """An embedding is met in few batches, so it takes larger steps than a layer, and only it decays."""
    named = dict(towers.named_parameters())
    embeddings = [weights for name, weights in named.items() if "embedding" in name]
    layers = [weights for name, weights in named.items() if "embedding" not in name]
    embedding_rate = params.learning_rate * params.embedding_speed
    groups = [
        {"params": embeddings, "lr": embedding_rate, "weight_decay": params.weight_decay},
        {"params": layers, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, params.learning_rate, fused=True)

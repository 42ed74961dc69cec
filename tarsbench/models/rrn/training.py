"""Train RRN's two sides in turn.

`target` is each rating less the mean, in stars. `shown` is 1 for a training rating and 0 for a validation
one, which is neither an input nor a part of the loss. Both have the shape (ratings,).
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor, nn

from tarsbench.models.networks import EarlyStopping, load_weights
from tarsbench.models.rrn.network import PointStates, SequenceNetwork
from tarsbench.models.rrn.sequences import Batch

STATIONARY_RATE_SHARE = 0.25  # of the learning rate, since those factors start from a fitted PMF


class Side(nn.Module):
    """The users' or the items' network and stationary factors, with their batches."""

    def __init__(
        self, network: SequenceNetwork, stationary: Array, batches: list[Batch], device: torch.device
    ) -> None:
        super().__init__()
        self.network = network
        self.stationary = nn.Parameter(torch.tensor(stationary))  # (owners + 1, factors)
        self.batches = [batch.to(device) for batch in batches]
        self.to(device).eval()  # only `learn` runs in training mode

    @property
    def factors(self) -> int:
        return self.stationary.shape[1]

    def states(self, batch: Batch, target: Tensor, shown: Tensor) -> PointStates:
        """Run the network. A point's ratings are divided by the root of their number."""
        counts = torch.zeros(len(batch.keys), device=target.device)
        counts.index_add_(0, batch.point, shown[batch.rows])
        values = (target * shown)[batch.rows] / counts.clamp(min=1).sqrt()[batch.point]
        return self.network(batch, values)

    def vectors(self, batch: Batch, target: Tensor, shown: Tensor) -> Tensor:
        """The dynamic factors beside the stationary ones, of shape (the batch's ratings, 2 * factors)."""
        dynamic = self.network.output(self.states(batch, target, shown).hidden)
        return torch.cat([dynamic[batch.point], self.stationary[batch.owner]], dim=1)

    @torch.no_grad()
    def all_vectors(self, target: Tensor, shown: Tensor) -> Tensor:
        """The vectors of all batches in the order of `target`, of shape (ratings, 2 * factors)."""
        vectors = target.new_empty(len(target), 2 * self.factors)
        for batch in self.batches:
            vectors[batch.rows] = self.vectors(batch, target, shown)
        return vectors

    def learn(
        self, optimizer: torch.optim.Optimizer, fixed: Tensor, target: Tensor, shown: Tensor, penalty: float
    ) -> None:
        """Make one pass, with the other side's vectors `fixed`. `penalty` is on the stationary factors."""
        self.train()
        for batch in self.batches:
            vectors = self.vectors(batch, target, shown)
            errors = (vectors * fixed[batch.rows]).sum(1) - target[batch.rows]
            losses = errors.square() + penalty * vectors[:, self.factors :].square().sum(1)
            optimizer.zero_grad()
            (losses * shown[batch.rows]).mean().backward()
            optimizer.step()
        self.eval()

    @torch.no_grad()
    def final_states(self, target: Tensor) -> tuple[Array, Array]:
        """The sorted keys of all points, and their states side by side, with no rating held out."""
        shown = torch.ones_like(target)
        keys = np.concatenate([batch.keys for batch in self.batches])
        states = [torch.cat(self.states(batch, target, shown), dim=1).cpu() for batch in self.batches]
        order = np.argsort(keys)
        return keys[order], torch.cat(states).numpy()[order]


def train(users: Side, items: Side, target: Tensor, held_out: Tensor, params: Any, penalty: float) -> None:
    """Alternate between the sides, and leave them with the weights that did best on the mask `held_out`."""
    both = nn.ModuleList([users, items])
    shown = (~held_out).float()
    optimizer = _optimizer(users, items, params)
    stopping = EarlyStopping(params.patience)

    user_vectors = users.all_vectors(target, shown)
    for epoch in range(params.epochs + 1):  # the weights are judged before the first epoch and after each
        item_vectors = items.all_vectors(target, shown)
        errors = (user_vectors[held_out] * item_vectors[held_out]).sum(1) - target[held_out]
        if stopping.should_stop(both, errors) or epoch == params.epochs:
            break
        users.learn(optimizer, item_vectors, target, shown, penalty)
        user_vectors = users.all_vectors(target, shown)
        items.learn(optimizer, user_vectors, target, shown, penalty)
    load_weights(both, stopping.best_weights)


def _optimizer(users: Side, items: Side, params: Any) -> torch.optim.Optimizer:
    network_weights = [*users.network.parameters(), *items.network.parameters()]
    groups = [
        {"params": network_weights, "weight_decay": params.regularization},
        {"params": [users.stationary, items.stationary], "lr": params.learning_rate * STATIONARY_RATE_SHARE},
    ]
    return torch.optim.Adam(groups, params.learning_rate, fused=True)

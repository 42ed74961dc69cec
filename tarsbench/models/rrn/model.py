"""RRN as a model: how it is set up for training, and how it predicts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from tarsbench.core.interactions import Predictions, Queries, Ratings
from tarsbench.core.state import record
from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.models.devices import pick_device
from tarsbench.models.networks import (
    NetworkModel,
    NetworkParams,
    SeededWeights,
    hold_out,
    load_weights,
    repeatable,
    weights_of,
)
from tarsbench.models.rrn.network import SequenceNetwork
from tarsbench.models.rrn.sequences import TimeSteps, make_batches
from tarsbench.models.rrn.training import Side, train

# The default steps. Short ones over a long span would give long sequences with few ratings at each point.
LONG_SPAN_DAYS = 400
LONG_SPAN_STEP_DAYS = 60
USER_STEP_DAYS = 1
ITEM_STEP_DAYS = 7

# Each batch runs the LSTM step by step, so a few large ones are faster than many small ones.
BATCH_RATINGS = 30_000
MAX_BATCHES = 32


@record("Trained")
class TrainedSide(NamedTuple):
    """The users' or the items' side, as prediction needs it."""

    steps: TimeSteps
    weights: dict[str, Array]  # of its `SequenceNetwork`
    stationary: Array  # (owners + 1, factors); the last row is a newcomer's
    keys: Array  # (points,) sorted
    states: Array  # (points, embedding + 2 * hidden): each point's `PointStates`, side by side


class RRN(NetworkModel):
    """Recurrent recommender network (Wu et al., 2017).

    A rating is the product of a user's and an item's LSTM states, each built from earlier time steps
    only, plus the product of stationary factors that start from PMF.

    Args:
        rng: A seed or a NumPy generator.
        **params: Those of `Params`, which `tarsbench models rrn` lists.

    Attributes:
        mean: The mean training rating, in stars.
        sides: The users' `TrainedSide`, and the items'.

    Example:
        >>> from tarsbench import load_dataset
        >>> ratings = load_dataset("demo", size=500).ratings
        >>> model = RRN(epochs=2)
        >>> model.fit(ratings)
        >>> model.predict(ratings.queries[:3]).mean.shape
        (3,)
    """

    class Params(NetworkParams):
        factors: PositiveInt = Field(10, description="Length of the dynamic and of the stationary vectors")
        embedding: PositiveInt = Field(40, description="Size of a step's embedded ratings")
        hidden: PositiveInt = Field(40, description="Hidden units of each LSTM")
        user_step_days: float | None = Field(
            None, ge=0.001, description="null: 1 if the ratings span under 400 days, else 60"
        )
        item_step_days: float | None = Field(None, ge=0.001, description="null: 7 or 60")
        learning_rate: PositiveFloat = Field(0.003, description="Adam's rate")
        regularization: NonNegativeFloat = Field(1e-4, description="L2 penalty on the networks' weights")

    needs_time = True

    def fit(self, ratings: Ratings) -> None:
        from tarsbench.models.pmf import PMF  # prediction need not load Numba

        self._drop_caches()
        ratings = self._adapt_to(ratings)
        device = pick_device(self.params.device)
        held_out = hold_out(len(ratings), self.params.validation, self.rng)
        pmf = PMF(self.rng, factors=self.params.factors)
        pmf.factorise(ratings[~held_out])
        self.mean = pmf.mean

        seconds = ratings.seconds
        user_steps = _time_steps(seconds, self.params.user_step_days, USER_STEP_DAYS)
        item_steps = _time_steps(seconds, self.params.item_step_days, ITEM_STEP_DAYS)
        users = self._new_side(ratings.user, ratings.item, seconds, user_steps, pmf.users, device)
        items = self._new_side(ratings.item, ratings.user, seconds, item_steps, pmf.items, device)

        target = torch.tensor(ratings.stars - self.mean, dtype=torch.float32, device=device)
        is_held_out = torch.tensor(held_out, device=device)
        with repeatable(device):
            train(users, items, target, is_held_out, self.params, penalty=pmf.params.regularization)
        self.sides = [_trained(users, user_steps, target), _trained(items, item_steps, target)]

    def predict(self, queries: Queries) -> Predictions:
        user_side, item_side = self.sides
        user_network, item_network = self._networks
        seconds = queries.seconds
        user_vectors = _vectors(user_side, user_network, queries.user, seconds)
        item_vectors = _vectors(item_side, item_network, queries.item, seconds)
        return self._on_given_scale(self.mean + np.einsum("nk,nk->n", user_vectors, item_vectors))

    def _new_side(
        self,
        owner: Array,
        other: Array,
        seconds: Array,
        steps: TimeSteps,
        pmf_factors: Array,
        device: torch.device,
    ) -> Side:
        n_batches = min(len(owner) // BATCH_RATINGS + 1, MAX_BATCHES)
        batches = make_batches(owner, other, seconds, steps, n_batches, self.rng)
        # PMF's last row is a newcomer's, which also serves any later owner whose ratings were all held out.
        n_owners = owner.max() + 1
        stationary = pmf_factors.take(np.arange(n_owners + 1), axis=0, mode="clip")[:, : self.params.factors]
        network = self._new_network(other.max() + 1, self.rng)
        return Side(network, stationary, batches, device)

    def _new_network(self, n_others: int, rng: np.random.Generator) -> SequenceNetwork:
        with SeededWeights(rng):
            return SequenceNetwork(n_others, self.params.embedding, self.params.hidden, self.params.factors)

    @cached_property
    def _networks(self) -> list[SequenceNetwork]:
        """The users' and the items' network on the CPU, rebuilt from the stored weights."""
        networks = []
        for side in self.sides:
            network = self._new_network(len(side.weights["ratings"]), np.random.default_rng(0))
            load_weights(network, side.weights)
            networks.append(network.eval())
        return networks


def _time_steps(seconds: Array, stated_days: float | None, short_span_days: float) -> TimeSteps:
    span = float(np.ptp(seconds))
    if stated_days:
        days = stated_days
    elif span < LONG_SPAN_DAYS * SECONDS_PER_DAY:
        days = short_span_days
    else:
        days = LONG_SPAN_STEP_DAYS
    length = float(days * SECONDS_PER_DAY)
    return TimeSteps(origin=float(seconds.min()), length=length, last=int(span / length))


def _trained(side: Side, steps: TimeSteps, target: torch.Tensor) -> TrainedSide:
    keys, states = side.final_states(target)
    return TrainedSide(steps, weights_of(side.network), weights_of(side)["stationary"], keys, states)


@torch.no_grad()
def _vectors(side: TrainedSide, network: SequenceNetwork, owner: Array, seconds: Array) -> Array:
    """Each query's dynamic factors beside its stationary ones, of shape (queries, 2 * factors).

    The dynamic ones take one more LSTM step from the owner's last point before the query's step.
    """
    steps = side.steps
    keys, key_of_query = np.unique(steps.point_key(owner, steps.of(seconds)), return_inverse=True)
    point_owner, point_step = steps.split_key(keys)

    previous = np.searchsorted(side.keys, keys) - 1
    previous_owner, previous_step = steps.split_key(side.keys[previous])
    is_first = (previous < 0) | (previous_owner != point_owner)
    joined_states = side.states[previous]
    joined_states[is_first] = 0
    states = network.split_states(torch.from_numpy(joined_states))

    time_inputs = steps.inputs(point_step, previous_step, is_first)
    hidden, _ = network.step(states.embedded, time_inputs, states.hidden, states.memory)
    dynamic = network.output(hidden).numpy()
    stationary = side.stationary.take(point_owner, axis=0, mode="clip")
    return np.hstack([dynamic, stationary])[key_of_query]

"""The models `cnn` and `tcpr`: a rating is the product of a user's and an item's vector."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated

import numpy as np
import torch
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from tarsbench.core.interactions import Entities, Interactions, Predictions, Queries, Ratings
from tarsbench.core.settings import TimeZone
from tarsbench.models.devices import pick_device
from tarsbench.models.networks import (
    EarlyStopping,
    NetworkModel,
    NetworkParams,
    SeededWeights,
    hold_out,
    load_weights,
    torch_generator,
    weights_of,
)
from tarsbench.models.towers.features import (
    CONTEXT_COUNTS,
    TITLE_WORDS,
    Context,
    learn_attributes,
    time_context,
)
from tarsbench.models.towers.network import NEWCOMER_ID, Tower
from tarsbench.models.towers.training import CHUNK_ROWS, TowerInputs, Trainer

# Positions in the lists that have something for each tower.
USER = 0
ITEM = 1
STARS_PER_SCALE = 4  # `Scale.to_stars` maps a scale onto -2 to 2


class TowerParams(NetworkParams):
    """The parameters of both `cnn` and `tcpr`."""

    filters: PositiveInt = Field(8, description="Filters of each width over the title")
    windows: tuple[Annotated[int, Field(ge=1, le=TITLE_WORDS)], ...] = Field(
        (2, 3, 4, 5), min_length=1, description="Their widths"
    )
    stride: PositiveInt = Field(1, description="Words between two places of a filter")
    dropout: float = Field(0.5, ge=0, lt=1, description="Dropout of the pooled filters")
    id_dropout: float = Field(0.02, ge=0, lt=1, description="How often an id is hidden, as a newcomer's is")
    learning_rate: PositiveFloat = Field(0.002, description="Adam's rate")
    embedding_speed: PositiveFloat = Field(10, description="The embeddings' rate, as a multiple of that")
    weight_decay: NonNegativeFloat = Field(0.3, description="Decoupled decay of the weights")
    batch_size: PositiveInt | None = Field(
        None, description="null: a hundredth of the ratings, at least 2,048"
    )
    averaging: float = Field(2, ge=0, description="Epochs over which the weights are averaged")


class CNN(NetworkModel):
    """The product of a user tower and an item tower over ids and attributes (Yang et al., 2019).

    Each tower runs once for each distinct user or item in a batch. Ignores time.

    Args:
        rng: A seed or a NumPy generator.
        **params: Those of `TowerParams`, which `tarsbench models cnn` lists.

    Attributes:
        mean: The mean training rating, in stars.
        n_known: The numbers of users and of items in training.
        attributes: The users' list of `EncodedAttribute`, and the items'.
        weights: Those of both towers, by layer.

    Example:
        >>> from tarsbench import load_dataset
        >>> ratings = load_dataset("demo", size=500).ratings
        >>> model = CNN(epochs=2)
        >>> model.fit(ratings)
        >>> model.predict(ratings.queries[:3]).mean.shape
        (3,)
    """

    Params = TowerParams
    _stored_as = {"n_known": "counts"}

    def remarks(self, events: Interactions) -> list[str]:
        sides = {"user": events.users, "item": events.items}
        bare = [name for name, entities in sides.items() if not entities.attributes]
        if not bare:
            return []
        return [f"there are no {' or '.join(bare)} attributes, so the towers use ids alone for them"]

    def fit(self, ratings: Ratings) -> None:
        for _ in self.epochs(ratings):
            pass

    def epochs(self, ratings: Ratings) -> Iterator[float]:
        """Fit, and yield the training MSE after each epoch, when `predict` uses that epoch's weights."""
        device = pick_device(self.params.device)
        ratings = self._adapt_to(ratings)
        self.mean = float(ratings.stars.mean())
        self.n_known = [ratings.n_users, ratings.n_items]
        self.attributes = [learn_attributes(ratings.users), learn_attributes(ratings.items)]

        held_out = hold_out(len(ratings), self.params.validation, self.rng)
        training_rows = np.flatnonzero(~held_out)
        validation_rows = np.flatnonzero(held_out)
        trainer = self._new_trainer(ratings, device)
        stopping = EarlyStopping(self.params.patience)
        star = (self.scale.high - self.scale.low) / STARS_PER_SCALE
        for _ in range(self.params.epochs):
            order = self.rng.permutation(training_rows)
            mse_in_stars = trainer.run_epoch(order, dropout=torch_generator(self.rng))
            done = stopping.should_stop(trainer.average, trainer.validation_errors(validation_rows))
            self._set_weights(weights_of(trainer.average))
            yield mse_in_stars * star**2
            if done:
                break
        self._set_weights(stopping.best_weights)

    def predict(self, queries: Queries) -> Predictions:
        keys, key_of_query = np.unique(self._user_keys(queries), return_inverse=True)
        user, context = np.divmod(keys, self._n_contexts)
        user_vectors = self._vectors(USER, queries.users, user, context)

        item_vectors = self._known_item_vectors
        new_items = np.arange(self.n_known[ITEM], queries.n_items)
        if len(new_items):
            item_vectors = np.vstack([item_vectors, self._item_vectors(queries.items, new_items)])

        stars = np.empty(len(queries))
        for start in range(0, len(queries), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            users = user_vectors[key_of_query[rows]]
            items = item_vectors[queries.item[rows]]
            stars[rows] = np.einsum("nk,nk->n", users, items)
        return self._on_given_scale(self.mean + stars)

    @property
    def _n_contexts(self) -> int:
        """How many time contexts the user tower tells apart."""
        return 1

    def _user_keys(self, queries: Queries) -> Array:
        """For each query, one number for its user and time context: user * n_contexts + context."""
        return queries.user

    def _new_towers(self, rng: np.random.Generator) -> nn.ModuleList:
        with SeededWeights(rng):
            user_tower = Tower(self.n_known[USER], self.attributes[USER], self._n_contexts, self.params)
            item_tower = Tower(self.n_known[ITEM], self.attributes[ITEM], n_contexts=1, params=self.params)
        return nn.ModuleList([user_tower, item_tower])

    def _new_trainer(self, ratings: Ratings, device: torch.device) -> Trainer:
        def inputs_of(side: int, keys: Array, n_contexts: int) -> TowerInputs:
            attributes = [torch.tensor(attribute.rows, device=device) for attribute in self.attributes[side]]
            return TowerInputs(torch.tensor(keys, device=device), n_contexts, attributes)

        user_inputs = inputs_of(USER, self._user_keys(ratings.queries), self._n_contexts)
        item_inputs = inputs_of(ITEM, ratings.item, n_contexts=1)
        target = torch.tensor(ratings.stars - self.mean, dtype=torch.float32, device=device)
        towers = self._new_towers(self.rng).to(device)
        return Trainer(towers, [user_inputs, item_inputs], target, self.params)

    def _set_weights(self, weights: dict[str, Array]) -> None:
        self._drop_caches()
        self.weights = weights

    @cached_property
    def _towers(self) -> nn.ModuleList:
        """The towers on the CPU, rebuilt from the stored weights."""
        towers = self._new_towers(np.random.default_rng(0))
        load_weights(towers, self.weights)
        return towers.eval().requires_grad_(False)

    @cached_property
    def _known_item_vectors(self) -> Array:
        no_newcomers = Entities(np.zeros(0))
        return self._item_vectors(no_newcomers, np.arange(self.n_known[ITEM]))

    def _item_vectors(self, items: Entities, index: Array) -> Array:
        return self._vectors(ITEM, items, index, context=np.zeros_like(index))

    def _vectors(self, side: int, entities: Entities, index: Array, context: Array) -> Array:
        """A tower's output, of shape (len(index), units). `entities` has the attributes of newcomers."""
        tower = self._towers[side]
        ids = np.where(index < self.n_known[side], index + 1, NEWCOMER_ID)
        attributes = [attribute.rows_of(entities, index) for attribute in self.attributes[side]]
        chunked = [torch.from_numpy(column).split(CHUNK_ROWS) for column in (ids, context, *attributes)]
        outputs = []
        for chunk_ids, chunk_context, *chunk_attributes in zip(*chunked, strict=True):
            outputs.append(tower(chunk_ids, chunk_attributes, chunk_context))
        return torch.cat(outputs).numpy()


class TCPR(CNN):
    """TC-PR (Yang et al., 2019): `cnn` with the time context as one more input of the user tower.

    Args:
        rng: A seed or a NumPy generator.
        **params: Those of `CNN`, and `context` and `time_zone`. `tarsbench models tcpr` lists them.

    Example:
        >>> from tarsbench import load_dataset
        >>> ratings = load_dataset("demo", size=500).ratings
        >>> model = TCPR(context="day-of-week", time_zone="Europe/Berlin", epochs=2)
        >>> model.fit(ratings)
        >>> model.predict(ratings.queries[:3]).mean.shape
        (3,)
    """

    class Params(TowerParams):
        context: Context = Field("weekend", description="How time is divided")
        time_zone: TimeZone = Field("UTC", description="The zone whose calendar and clock are used")

    needs_time = True

    @property
    def _n_contexts(self) -> int:
        return CONTEXT_COUNTS[self.params.context]

    def _user_keys(self, queries: Queries) -> Array:
        assert queries.time is not None
        context = time_context(queries.time, self.params.context, self.params.time_zone)
        return queries.user * self._n_contexts + context

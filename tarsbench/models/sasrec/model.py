"""The ranker `sasrec`."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from tarsbench.core.interactions import Interactions
from tarsbench.core.model import Ranker
from tarsbench.core.requests import HistoryFilter, Requests
from tarsbench.core.traits import VALIDATION_FRACTION
from tarsbench.models.devices import hardware_name, pick_device
from tarsbench.models.networks import EarlyStopping, NetworkParams, SeededWeights, load_weights
from tarsbench.models.sasrec.network import Transformer
from tarsbench.models.sasrec.sequences import Sequences
from tarsbench.models.sasrec.training import Trainer
from tarsbench.models.sasrec.validation import hold_out_last, validation_losses


class SASRec(Ranker):
    """Self-attention over the user's latest items (Kang and McAuley, 2018).

    It learns by the softmax loss, as in Klenitskiy and Vasilev (2023). It reads the order of events, and
    not their times or ratings. Under `seen: exclude`, a user's earlier items are left out of the softmax.

    Args:
        rng: A seed or a NumPy generator.
        **params: Those of `Params`, which `tarsbench models sasrec` lists.

    Attributes:
        counts: Each item's number of events, of shape (items,). They rank for a user with no known item.
        weights: Those of the transformer, by layer; or none, if no user had two events to learn from.

    Example:
        >>> from tarsbench import load_dataset
        >>> from tarsbench.core.requests import Histories
        >>> events = load_dataset("demo", size=500).ratings
        >>> model = SASRec(epochs=2)
        >>> model.fit(events)
        >>> requests = Histories(events).requests(np.arange(3), None, events.items)
        >>> model.score_items(requests).shape == (3, events.n_items)
        True
    """

    class Params(NetworkParams):
        epochs: PositiveInt = Field(40, description="The most passes over the events")
        patience: PositiveInt = Field(5, description="Stop after this many epochs with no gain on validation")
        validation: float = Field(
            VALIDATION_FRACTION,
            ge=0,
            lt=1,
            description="Maximum fraction of events held out for early stopping",
        )
        width: PositiveInt = Field(64, description="Numbers in an embedding and in each layer")
        blocks: PositiveInt = Field(2, description="Blocks of self-attention")
        heads: PositiveInt = Field(2, description="Attention heads, among which the width is divided")
        length: PositiveInt = Field(64, description="How many of a user's latest events are read")
        dropout: float = Field(
            0.1, ge=0, lt=1, description="Dropout of the embeddings and of each layer's output"
        )
        negatives: PositiveInt = Field(
            256, description="About how many items a batch samples; all, if there are no more"
        )
        batch_size: PositiveInt = Field(2048, description="Events in a batch")
        learning_rate: PositiveFloat = Field(0.003, description="Adam's rate")
        weight_decay: NonNegativeFloat = Field(0.1, description="Decoupled decay of the weights")
        averaging: NonNegativeFloat = Field(2, description="Epochs over which the weights are averaged")

        @model_validator(mode="after")
        def _check_heads(self) -> Self:
            if self.width % self.heads:
                raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
            return self

    needs_time = True

    @property
    def validation_fraction(self) -> float:
        return self.params.validation

    def hardware(self) -> str:
        """What `fit` will train on, which affects its rounding: "cpu", or the names of the GPUs."""
        return hardware_name(self.params.device)

    def fit(self, events: Interactions) -> None:
        device = pick_device(self.params.device)
        self._drop_caches()
        self.counts = np.bincount(events.item, minlength=events.n_items)
        self.weights: dict[str, Array] = {}

        sequences = Sequences.of(events)
        held_out = hold_out_last(sequences, self.params.validation, self.rng)
        targets = np.setdiff1d(sequences.targets(), held_out, assume_unique=True)
        if not len(targets):
            return

        exclude_seen = self.seen == "exclude"
        trainer = Trainer(self._new_network(self.rng).to(device), sequences, self.params, exclude_seen)
        stopping = EarlyStopping(self.params.patience)
        for _ in range(self.params.epochs):
            trainer.run_epoch(targets, self.rng)
            losses = validation_losses(trainer.average, sequences, held_out, exclude_seen)
            if stopping.should_stop_on_losses(trainer.average, losses):
                break
        self.weights = stopping.best_weights

    def score_items(self, requests: Requests) -> Array:
        n_known = len(self.counts)
        scores = np.full((len(requests), max(requests.n_items, n_known)), -np.inf, np.float32)
        scores[:, :n_known] = self.counts
        if self.weights:
            # An item that is newer than the fit has no embedding, so a history is read without it.
            is_known = requests.history.item < n_known
            item = requests.history.item[is_known]
            bounds = np.r_[0, np.cumsum(is_known)][requests.starts]
            rows = np.flatnonzero(np.diff(bounds))  # the requests with any history left
            scores[rows, :n_known] = self._network.score(item, bounds[rows], bounds[rows + 1]).numpy()
        return scores[:, : requests.n_items]

    def get_history_filter(self) -> HistoryFilter:
        """Select the last `length` rows whose items have an embedding."""
        return HistoryFilter(limit=self.params.length, item_count=len(self.counts))

    def _new_network(self, rng: np.random.Generator) -> Transformer:
        with SeededWeights(rng):
            return Transformer(len(self.counts), self.params)

    @cached_property
    def _network(self) -> Transformer:
        """The network on the CPU, rebuilt from the stored weights."""
        network = self._new_network(np.random.default_rng(0))
        load_weights(network, self.weights)
        return network.eval()

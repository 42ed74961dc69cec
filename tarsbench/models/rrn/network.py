"""The LSTM of one side of RRN."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from tarsbench.models.networks import EMBEDDING_SCALE
from tarsbench.models.rrn.sequences import TIME_INPUTS, Batch


class PointStates(NamedTuple):
    """For each point, all that the LSTM's next step reads."""

    embedded: Tensor  # (points, embedding) the point's own ratings
    hidden: Tensor  # (points, hidden) from earlier points only, so it may predict those ratings
    memory: Tensor  # (points, hidden) the LSTM's cell state


class SequenceNetwork(nn.Module):
    """A linear embedding of a step's ratings, an LSTM, and a linear output.

    The names of the layers are the keys of saved weights.
    """

    def __init__(self, n_others: int, embedding: int, hidden: int, factors: int) -> None:
        super().__init__()
        self.ratings = nn.Parameter(EMBEDDING_SCALE * torch.randn(n_others, embedding))
        self.clock = nn.Linear(TIME_INPUTS, embedding)
        self.cell = nn.LSTMCell(embedding, hidden)
        self.output = nn.Linear(hidden, factors)

    def step(
        self, embedded: Tensor, time_inputs: Tensor, hidden: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A point's hidden state and memory, from its time and the states of the owner's point before."""
        return self.cell(embedded + self.clock(time_inputs), (hidden, memory))

    def forward(self, batch: Batch, values: Tensor) -> PointStates:
        """Run all the sequences of `batch`. `values` has the shape (ratings,)."""
        embedded = nn.functional.embedding_bag(
            batch.other, self.ratings, batch.offsets, mode="sum", per_sample_weights=values
        )
        has_previous = batch.previous >= 0
        earlier = embedded[batch.previous] * has_previous[:, None]

        hidden = memory = embedded.new_zeros(batch.sizes[0], self.cell.hidden_size)
        hiddens = []
        memories = []
        for inputs, times in zip(
            earlier.split(batch.sizes), batch.time_inputs.split(batch.sizes), strict=True
        ):
            running = len(inputs)  # the sequences that have ended are the last ones
            hidden, memory = self.step(inputs, times, hidden[:running], memory[:running])
            hiddens.append(hidden)
            memories.append(memory)
        return PointStates(embedded, torch.cat(hiddens), torch.cat(memories))

    def split_states(self, joined: Tensor) -> PointStates:
        """Take apart states that were stored side by side."""
        widths = [self.cell.input_size, self.cell.hidden_size, self.cell.hidden_size]
        return PointStates(*joined.split(widths, dim=1))

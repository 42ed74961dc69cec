"""The transformer, which turns a sequence of items into a vector for the item that comes next."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor, nn
from torch.nn import functional

EMBEDDING_SCALE = 0.05  # of the first embeddings, so that all items start about equally likely
SPARE_MASKS = 2**16  # the places at which a dropout mask can start
HISTORIES_AT_ONCE = 32  # in scoring; few, so that those of one batch are about equally long

Dropout = Callable[[Tensor], Tensor]


def no_dropout(values: Tensor) -> Tensor:
    return values


class DropoutPool:
    """Dropout of up to `size` values. Drawing masks is slow, so each is a random slice of one long mask."""

    def __init__(self, rate: float, size: int, rng: np.random.Generator, device: torch.device) -> None:
        is_kept = rng.random(size + SPARE_MASKS) >= rate
        self.pool = torch.tensor(is_kept / (1 - rate), dtype=torch.float32, device=device)

    def dropout(self, starts: Array) -> Dropout:
        """Each call of the result takes its mask from the next of `starts`."""
        masks = (self.pool[start:] for start in starts)
        return lambda values: values * next(masks)[: values.numel()].view(values.shape)


class Block(nn.Module):
    """Self-attention and then a feed-forward layer. Each normalises its input, and adds its output to it."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, bias: Tensor, dropout: Dropout, place: Tensor | None = None) -> Tensor:
        """New `states`, of shape (rows, length, width); or (rows, 1, width), at each row's `place`."""
        rows, length, _ = states.shape
        projected = self.query_key_value(self.attention_norm(states)).view(rows, length, 3, self.heads, -1)
        # Each is (rows, heads, length, width / heads).
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        if place is not None:
            states = states.take_along_dim(place.view(rows, 1, 1), 1)
            query, bias = (each.take_along_dim(place.view(rows, 1, 1, 1), 2) for each in (query, bias))
        attended = functional.scaled_dot_product_attention(query, key, value, attn_mask=bias)
        states = states + dropout(self.attention_output(attended.transpose(1, 2).flatten(2)))
        hidden = self.hidden(self.feed_forward_norm(states)).relu()
        return states + dropout(self.output(hidden))


class Transformer(nn.Module):
    """An item's score is the product of its embedding and the transformer's output."""

    def __init__(self, n_items: int, params: Any) -> None:
        super().__init__()
        self.length = params.length
        self.n_dropouts = 1 + 2 * params.blocks  # in one call of `forward`
        self.item_embedding = nn.Embedding(n_items, params.width)
        self.position_embedding = nn.Embedding(params.length, params.width)
        self.blocks = nn.ModuleList(Block(params.width, params.heads) for _ in range(params.blocks))
        self.norm = nn.LayerNorm(params.width)
        nn.init.normal_(self.item_embedding.weight, std=EMBEDDING_SCALE)
        nn.init.normal_(self.position_embedding.weight, std=EMBEDDING_SCALE)

    def forward(
        self, embedded: Tensor, user: Tensor, dropout: Dropout = no_dropout, only: Tensor | None = None
    ) -> Tensor:
        """The output after each item, which depends on that user's items up to there in that row.

        Args:
            embedded: The items' embeddings, of shape (rows, length, width), as is the result.
            user: Shape (rows, length), or (1, length) for all rows. A user's items are next to each other.
            only: Shape (rows,): the one place in each row whose output is wanted. The result is then 1 long.
        """
        place = torch.arange(user.shape[1], device=user.device)
        distance = place[:, None] - place  # (length, length), from the attending item back to the other
        is_visible = (user[:, :, None] == user[:, None, :]) & (distance >= 0)
        position = is_visible.sum(2) - 1
        # This fixed bias divides each attention weight by 1 + distance, a decay that is slow to learn.
        recency = -distance.abs().log1p()
        attention_bias = torch.where(is_visible, recency, -math.inf)[:, None]

        scale = math.sqrt(embedded.shape[2])
        states = dropout(embedded * scale + self.position_embedding(position))
        *earlier_blocks, last_block = self.blocks
        for block in earlier_blocks:
            states = block(states, attention_bias, dropout)
        return self.norm(last_block(states, attention_bias, dropout, only))

    @torch.no_grad()
    def score(self, item: Array, starts: Array, stops: Array) -> Tensor:
        """Scores of shape (histories, items). History h is `item[starts[h]:stops[h]]`, and is not empty."""
        embeddings = self.item_embedding.weight
        starts = np.maximum(starts, stops - self.length)
        lengths = stops - starts
        outputs = embeddings.new_empty(len(starts), embeddings.shape[1])
        by_length = np.argsort(lengths)
        for first in range(0, len(starts), HISTORIES_AT_ONCE):
            batch = by_length[first : first + HISTORIES_AT_ONCE]
            # What follows a short history pads it, since no output depends on a later item.
            places = starts[batch, None] + np.arange(lengths[batch].max())
            items = torch.tensor(item.take(places, mode="clip"), device=embeddings.device)
            last = torch.tensor(lengths[batch] - 1, device=embeddings.device)
            outputs[batch] = self(self.item_embedding(items), torch.zeros_like(items[:1]), only=last)[:, 0]
        return outputs @ embeddings.T

"""One tower, and the parts that read its inputs. The names of the layers are the keys of saved weights."""

from typing import Any

import torch
from torch import Generator, Tensor, nn

from tarsbench.models.attributes import TITLE
from tarsbench.models.networks import EMBEDDING_SCALE
from tarsbench.models.towers.features import EncodedAttribute

# docs/tcpr.md says where these sizes come from.
WIDE_EMBEDDING = 32  # for ids, title words, and attributes with several values
NARROW_EMBEDDING = 16  # for the other attributes, and the time context
BAG_UNITS = 32
OUTPUT_UNITS = 200

PADDING = 0  # the token that fills up a row
NEWCOMER_ID = 0  # the user or item with the index k has the id k + 1


class Bag(nn.Module):
    """The sum of some tokens' embeddings, through a ReLU layer."""

    width = BAG_UNITS

    def __init__(self, n_tokens: int, embedding: int, padding: int | None = PADDING) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_tokens, embedding, padding_idx=padding)
        self.embedding.weight.data *= EMBEDDING_SCALE
        self.layer = nn.Linear(embedding, self.width)

    def forward(self, tokens: Tensor, generator: Generator | None = None) -> Tensor:
        """Map (rows, tokens) to (rows, width). A bag has no dropout, so it ignores `generator`."""
        return self.layer(self.embedding(tokens).sum(1)).relu()


class TextCNN(nn.Module):
    """Convolutions of several widths over a title's words, max-pooled.

    Most places in a title hold only padding. So in place of `nn.Conv1d`, all filters run as one linear
    layer over just the spans that start with a word.
    """

    def __init__(
        self, n_words: int, windows: tuple[int, ...], filters: int, stride: int, dropout: float
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(n_words, WIDE_EMBEDDING, padding_idx=PADDING)
        self.embedding.weight.data *= EMBEDDING_SCALE
        self.kernels: Any = nn.ModuleList(nn.Linear(window * WIDE_EMBEDDING, filters) for window in windows)
        self.windows = windows
        self.stride = stride
        self.dropout = dropout
        self.width = filters * len(windows)

    def forward(self, titles: Tensor, generator: Generator | None = None) -> Tensor:
        """Map (titles, words) to (titles, width)."""
        widest = max(self.windows)
        padded = nn.functional.pad(titles, (0, widest - 1))
        spans = padded.unfold(1, widest, self.stride)  # (titles, places, widest)
        title, place = spans[:, :, 0].nonzero(as_tuple=True)
        embedded = self.embedding(spans[title, place]).flatten(1)  # (spans, widest * embedding)

        # A narrower filter gives no weight to the last words of a span.
        inputs = embedded.shape[1]
        weights = [
            nn.functional.pad(kernel.weight, (0, inputs - kernel.in_features)) for kernel in self.kernels
        ]
        biases = [kernel.bias for kernel in self.kernels]
        responses = nn.functional.linear(embedded, torch.cat(weights), torch.cat(biases))  # (spans, width)

        pooled = responses.new_zeros(len(titles), self.width)  # a maximum that starts from 0 is the ReLU too
        pooled = pooled.scatter_reduce(0, title[:, None].expand_as(responses), responses, "amax")
        if self.training:
            return pooled * _dropout_mask(pooled, self.dropout, generator) / (1 - self.dropout)
        return pooled


class Tower(nn.Module):
    """Joins an id, its attributes and any time context into one vector of tanh units."""

    def __init__(
        self, n_known: int, attributes: list[EncodedAttribute], n_contexts: int, params: Any
    ) -> None:
        super().__init__()
        self.id_dropout = params.id_dropout
        self.has_context = n_contexts > 1

        parts: list[Bag | TextCNN] = [Bag(n_known + 1, WIDE_EMBEDDING, padding=None)]
        for attribute in attributes:
            parts.append(_part_for(attribute, params))
        # Built even where it is not used: it takes random draws, on which a seed's results depend.
        context_part = Bag(n_contexts, NARROW_EMBEDDING, padding=None)
        if self.has_context:
            parts.append(context_part)
        self.parts = nn.ModuleList(parts)
        self.layer = nn.Linear(sum(part.width for part in parts), OUTPUT_UNITS)

    def forward(
        self, ids: Tensor, attributes: list[Tensor], context: Tensor, generator: Generator | None = None
    ) -> Tensor:
        """The vectors, of shape (rows, OUTPUT_UNITS).

        `ids` and `context` have the shape (rows,), and each attribute (rows, its width). `generator` draws
        what dropout hides in training.
        """
        if self.training:  # so that a newcomer's embedding is trained too
            ids = ids.where(_dropout_mask(ids, self.id_dropout, generator), NEWCOMER_ID)
        inputs = [ids[:, None], *attributes]
        if self.has_context:
            inputs.append(context[:, None])
        outputs = [part(tokens, generator) for part, tokens in zip(self.parts, inputs, strict=True)]
        return self.layer(torch.cat(outputs, dim=1)).tanh()


def _part_for(attribute: EncodedAttribute, params: Any) -> Bag | TextCNN:
    n_tokens = len(attribute.vocabulary) + 1  # and the padding
    if attribute.name == TITLE:
        return TextCNN(n_tokens, params.windows, params.filters, params.stride, params.dropout)
    return Bag(n_tokens, WIDE_EMBEDDING if attribute.width > 1 else NARROW_EMBEDDING)


def _dropout_mask(like: Tensor, rate: float, generator: Generator | None) -> Tensor:
    """True for what dropout keeps. It is drawn on the CPU, so that one seed serves every device."""
    return (torch.rand(like.shape, generator=generator) >= rate).to(like.device, non_blocking=True)

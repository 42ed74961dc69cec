"""TC-PR's towers written the plain way, to time against: both run for every rating, in batches of 256."""

import numpy as np
import torch
from torch import Tensor, nn

from tarsbench import Queries, Ratings
from tarsbench.models.towers.features import learn_attributes, time_context
from tarsbench.models.towers.network import Bag


class _Network(nn.Module):
    def __init__(self, user_sizes: list[int], items: int, words: int, genres: int) -> None:
        super().__init__()
        self.user_parts = nn.ModuleList(Bag(size, 16 if k else 32, None) for k, size in enumerate(user_sizes))
        self.item, self.genres, self.words = Bag(items, 32, None), Bag(genres, 32), nn.Embedding(words, 32)
        self.filters = nn.ModuleList(nn.Conv1d(32, 8, width) for width in range(2, 6))
        self.user_layer, self.item_layer = nn.Linear(32 * len(user_sizes), 200), nn.Linear(96, 200)

    def forward(self, item: Tensor, title: Tensor, genres: Tensor, *user: Tensor) -> Tensor:
        users = torch.cat([part(rows) for part, rows in zip(self.user_parts, user, strict=True)], 1)
        words = self.words(title).transpose(1, 2)
        pooled = nn.functional.dropout(
            torch.cat([f(words).relu().amax(2) for f in self.filters], 1), 0.5, self.training
        )
        items = torch.cat([self.item(item), self.genres(genres), pooled], 1)
        return (self.user_layer(users).tanh() * self.item_layer(items).tanh()).sum(1)


class PlainTowers:
    """One epoch on MovieLens, for known users and items."""

    def fit(self, ratings: Ratings) -> None:
        self.attributes = learn_attributes(ratings.users), learn_attributes(ratings.items)
        user_sizes, item_sizes = ([len(a.vocabulary) + 1 for a in side] for side in self.attributes)
        self.network = _Network([ratings.n_users, *user_sizes, 2], ratings.n_items, *item_sizes)
        optimizer = torch.optim.Adam(self.network.parameters(), 1e-3, fused=True)
        inputs, target = self._inputs(ratings.queries), torch.tensor(ratings.value, dtype=torch.float32)
        for rows in torch.randperm(len(ratings)).split(256):
            optimizer.zero_grad()
            (self.network(*(column[rows] for column in inputs)) - target[rows]).square().mean().backward()
            optimizer.step()

    def predict(self, queries: Queries) -> np.ndarray:
        with torch.no_grad():
            return self.network.eval()(*self._inputs(queries)).numpy()

    def _inputs(self, queries: Queries) -> list[Tensor]:
        item = [queries.item[:, None], *(a.rows[queries.item] for a in self.attributes[1])]
        user = [queries.user[:, None], *(a.rows[queries.user] for a in self.attributes[0])]
        return [
            torch.tensor(column)
            for column in (*item, *user, time_context(queries.time, "weekend", "UTC")[:, None])
        ]

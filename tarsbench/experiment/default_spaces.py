"""The space that each model is searched over, unless a config gives one.

A space has the parameters that move the accuracy most, around their defaults. It leaves out those that
would make it another model, and its upper ends keep a trial's cost within a few times the default's.
"""

from typing import Any

from tarsbench.config.search import SearchEntry, SpaceEntry
from tarsbench.plugins.reference import ModelRef

ATTRIBUTE = "search_space"  # of a user's class


def _linear(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high}


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_NEIGHBOURS = {"neighbours": _log(10, 400), "shrinkage": _log(1, 1000)}
_TIMED_NEIGHBOURS = _NEIGHBOURS | {"decay": _log(1e-5, 0.1)}
_TOWERS = {
    "learning_rate": _log(3e-4, 0.01),
    "embedding_speed": _log(1, 50),
    "weight_decay": _log(0.01, 3),
    "dropout": _linear(0, 0.8),
    "id_dropout": _log(0.002, 0.3),
}
_SAMPLED_DRIFT = {
    "factors": _log(4, 32),
    "co_rating": _log(16, 256),
    "user_noise_weight": _log(5, 300),
    "item_noise_weight": _log(10, 1000),
}

SPACES: dict[str, dict[str, Any]] = {
    "mean": {},
    "biases": {"user_shrinkage": _log(0.1, 200), "item_shrinkage": _log(0.1, 200)},
    "pmf": {
        "factors": _log(2, 128),
        "learning_rate": _log(0.002, 0.05),
        "regularization": _log(0.01, 0.5),
        "epochs": _log(10, 120),
    },
    "twcf": _TIMED_NEIGHBOURS,
    "ckf": {"factors": _log(2, 24), "sigma": _linear(0.5, 3), "drift": _log(1e-7, 0.01)},
    "rrn": {
        "factors": _log(4, 64),
        "hidden": _log(16, 96),
        "learning_rate": _log(3e-4, 0.03),
        "regularization": _log(1e-6, 0.1),
    },
    "nhm": {
        "user_types": _log(5, 20),
        "item_types": _log(5, 20),
        "learning_rate": _log(0.001, 0.01),  # `max_rate` would cap a larger one
        "regularization": _log(1e-6, 0.001),
        "p_weight": _log(2, 60),
    },
    "user-cf": _NEIGHBOURS,
    "time-cf": _TIMED_NEIGHBOURS,
    "cnn": _TOWERS,
    "tcpr": _TOWERS,
    "drift": _SAMPLED_DRIFT,
    "drift-filter": {
        "factors": _log(2, 24),
        "noise": _linear(0.3, 1.2),
        "user_variance": _log(0.02, 0.8),
        "item_variance": _log(0.05, 1.5),
        "item_factor_variance": _log(0.005, 0.2),
        "user_walk": _log(1e-6, 0.003),
        "item_walk": _log(1e-6, 0.003),
    },
    "drift-gibbs": _SAMPLED_DRIFT,
    "popular": {},
    "trending": {"half_life": _log(0.1, 3000)},
    "repeat": {"half_life": _log(0.1, 3000), "own_half_life": _log(1, 3000)},
    "item-knn": {"neighbours": _log(3, 1000), "shrinkage": _log(0.5, 1000)},
    "rp3beta": {"alpha": _linear(0, 2), "beta": _linear(0, 1.2)},
    "ease": {"penalty": _log(1, 50_000)},
    "ials": {"factors": _log(8, 256), "alpha": _log(0.1, 50), "penalty": _log(0.5, 500)},
    "sasrec": {
        "width": [32, 64, 128],
        "blocks": _linear(1, 3),
        "dropout": _linear(0, 0.6),
        "learning_rate": _log(3e-4, 0.01),
        "weight_decay": _log(0.003, 1),
    },
    "trail": {
        "factors": [16, 32, 64],
        "units": _log(16, 128),
        "practice": _log(1000, 30_000),
        "rate": _log(0.005, 0.1),
    },
}


def default_space(ref: ModelRef) -> SpaceEntry | None:
    """A model's own space: empty if there is nothing to tune, and None if its class gives none."""
    space = SPACES.get(ref.name) if ref.code is None else getattr(ref.cls, ATTRIBUTE, None)
    return SearchEntry.parse({"space": space}, f"{ref.name}.{ATTRIBUTE}").space

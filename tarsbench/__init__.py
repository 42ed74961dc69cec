"""An experiment runner for time-aware recommendation.

`run` compares models. `train` and `load` give one that predicts and recommends, and `update` lets a saved one
learn. To write a model, see `Model`, `Ratings` and `Queries`, or `Ranker`, `Interactions` and `Requests`.
To write a metric, see `RatingMetric` and `ListMetric`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__: str  # read on first use, by `__getattr__`

# Imported on first use, so that `--help` loads no numerical library.
_HOMES = {
    "Dataset": "data.dataset",
    "Interactions": "core.interactions",
    "ListMetric": "metrics.own",
    "Model": "core.model",
    "ModelParams": "core.model",
    "Predictions": "core.interactions",
    "Queries": "core.interactions",
    "Ranker": "core.model",
    "RatingMetric": "metrics.own",
    "Ratings": "core.interactions",
    "Recommender": "serving.recommender",
    "Requests": "core.requests",
    "SequenceModel": "models.nhm.sequence",
    "TarsbenchError": "core.errors",
    "TopLists": "metrics.own",
    "create_model": "plugins.reference",
    "load": "serving.saved_models",
    "load_dataset": "data.dataset",
    "run": "experiment.api",
    "train": "serving.training",
    "update": "serving.saved_models",
}

if TYPE_CHECKING:  # the same names, for editors
    from tarsbench.core.errors import TarsbenchError as TarsbenchError
    from tarsbench.core.interactions import Interactions as Interactions
    from tarsbench.core.interactions import Predictions as Predictions
    from tarsbench.core.interactions import Queries as Queries
    from tarsbench.core.interactions import Ratings as Ratings
    from tarsbench.core.model import Model as Model
    from tarsbench.core.model import ModelParams as ModelParams
    from tarsbench.core.model import Ranker as Ranker
    from tarsbench.core.requests import Requests as Requests
    from tarsbench.data.dataset import Dataset as Dataset
    from tarsbench.data.dataset import load_dataset as load_dataset
    from tarsbench.experiment.api import run as run
    from tarsbench.metrics.own import ListMetric as ListMetric
    from tarsbench.metrics.own import RatingMetric as RatingMetric
    from tarsbench.metrics.own import TopLists as TopLists
    from tarsbench.models.nhm.sequence import SequenceModel as SequenceModel
    from tarsbench.plugins.reference import create_model as create_model
    from tarsbench.serving.recommender import Recommender as Recommender
    from tarsbench.serving.saved_models import load as load
    from tarsbench.serving.saved_models import update as update
    from tarsbench.serving.training import train as train
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("tarsbench.core.version").VERSION
        if name not in _HOMES:
            raise AttributeError(f"module 'tarsbench' has no attribute {name!r}")
        return getattr(import_module(f"tarsbench.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*_HOMES, "__version__"]

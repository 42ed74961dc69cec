"""Open a saved model, or let it learn in its file."""

import logging
from pathlib import Path
from typing import Any

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.model import model_rng
from tarsbench.data.io.reader import Source
from tarsbench.models.registry import MODELS
from tarsbench.plugins.reference import find_model
from tarsbench.serving.file import locked, read_model, write_model
from tarsbench.serving.recommender import Recommender, Update

log = logging.getLogger(__name__)


def load(path: str | Path, model: str | type | None = None) -> Recommender:
    """Open a saved model. No code that the file names is run.

    Args:
        path: A file that `Recommender.save` or `tarsbench train` wrote, in this release or an earlier one.
        model: For a model of your own, its class or its import path.

    Raises:
        TarsbenchError: If the file is damaged, or is of another model.
    """
    path = Path(path).expanduser()
    saved = read_model(path)
    if model is None and saved.model not in MODELS:
        raise ConfigError(
            f"{path}: was saved from the model {saved.model!r}, "
            "whose code runs only if you name it with --model"
        )
    ref = find_model(model or saved.model)
    if ref.name.rpartition(":")[2] != saved.model.rpartition(":")[2]:
        raise ConfigError(f"{path}: was saved from the model {saved.model!r}, not {ref.name!r}")
    try:
        params = ref.resolve(saved.params, "its parameters")
        restored = ref.create(model_rng(0), params, saved.seen)
        restored.restore(saved.state)
    except (LookupError, TypeError, ValueError, DataError, ConfigError) as error:
        raise DataError(f"{path}: is damaged ({error})") from None
    return Recommender(ref, params, restored, saved.known, saved.form, saved.seen, saved.horizon, saved.ties)


def update(
    path: str | Path,
    ratings: str | Source,
    model: str | type | None = None,
    *,
    allow_time_gap: bool = False,
    **settings: Any,
) -> Update:
    """Let a saved model learn further ratings, and replace its file. Others who do so wait their turn.

    Args:
        path, model: As for `load`.
        ratings, allow_time_gap, **settings: As for `Recommender.update`.

    Returns:
        How many rows were `learned`, and how many were `repeated`.
    """
    path = Path(path).expanduser()
    with locked(path):
        recommender = load(path, model)
        known = recommender.known
        done = recommender.update(ratings, allow_time_gap=allow_time_gap, **settings)
        if recommender.known is not known:
            recommender.sample_scores(recommender.model)  # so that a model that has diverged is not saved
            write_model(path, recommender.saved())
            log.info("Saved %s.", path)
        else:
            log.info("There is nothing new, so %s stays as it is.", path)
    return done

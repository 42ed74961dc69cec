"""The file of a saved model, in each of its formats."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tarsbench
from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.files import PARTIAL, beside, check_replaceable, read_archive, write_archive
from tarsbench.core.locks import only_writer
from tarsbench.core.requests import Horizon
from tarsbench.core.state import State, export_state, import_state
from tarsbench.core.ties import Ties
from tarsbench.data.spec import Reading
from tarsbench.serving.training_index import NO_TIME, TrainingIndex

FORMAT, VERSION = "tarsbench-model", 2


class Saved(NamedTuple):
    model: str
    params: dict[str, Any]
    seen: str
    horizon: Horizon
    ties: Ties
    form: Reading
    known: TrainingIndex
    state: State


def check_target(path: Path) -> None:
    check_replaceable(path, "a saved model", _is_saved_model)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only one to replace a saved model."""
    if not path.is_file():  # so nobody is updating it
        yield
        return
    with only_writer(path, beside(path, ".lock")):
        leftovers = beside(path, f"*{PARTIAL}")  # of a killed writer
        for leftover in leftovers.parent.glob(leftovers.name):
            leftover.unlink()
        yield


def _is_saved_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("header.json") as header:
            return f'"format": "{FORMAT}"'.encode() in header.read(100)
    except (zipfile.BadZipFile, KeyError):
        return False


def write_model(path: Path, saved: Saved) -> None:
    """`path` must be `locked`."""
    params = export_state(saved.params)
    state = export_state([saved.known, *saved.state, params.arrays], copy=False)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "tarsbench": tarsbench.__version__,
        "model": saved.model,
        "params": params.tree,
        "seen": saved.seen,
        "horizon": saved.horizon,
        "ties": saved.ties,
        "form": saved.form.model_dump(mode="json", exclude_defaults=True),
        "state": state.tree,
    }
    write_archive(path, header, {str(k): array for k, array in enumerate(state.arrays)})


def read_model(path: Path) -> Saved:
    try:
        header, named = read_archive(path)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise DataError(f"{path}: not a saved tarsbench model")
    if header.get("version") not in (1, VERSION):
        raise DataError(f"{path}: has format version {header.get('version')}, which needs a newer tarsbench")
    try:
        arrays = [named[str(k)] for k in range(len(named))]
        if header["version"] == 1:
            _migrate_from_1(header, arrays)
        known, tree, model_arrays, param_arrays = import_state(State(header["state"], arrays), copy=False)
        if not isinstance(known, TrainingIndex):
            raise TypeError("no ids")
        model = str(header["model"])
        params = migrate_params(model, import_state(State(header["params"], param_arrays)))
        form = Reading.parse(header["form"])
        horizon, ties = header.get("horizon", "future"), header.get("ties", "sequential")
        return Saved(model, params, header["seen"], horizon, ties, form, known, State(tree, model_arrays))
    except (LookupError, TypeError, ValueError, DataError, ConfigError) as error:
        raise DataError(f"{path}: is damaged ({error})") from None


def migrate_params(model: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the stored `params` of the model with this name, without Trail's removed signal `order`."""
    if model != "trail" or not (signals := params.get("without")):
        return params
    signals = signals.replace(",", " ").split() if isinstance(signals, str) else signals
    return params | {"without": [name for name in signals if name != "order"]}


def _migrate_from_1(header: dict[str, Any], arrays: list[np.ndarray]) -> None:
    """Format 1 kept of its data's form the time zone, of its ratings the pairs, and no unmet ids."""
    parts = header["state"]["list"]
    known = parts[0]["record"][1]
    header["form"] = {"time_zone": known.pop("time_zone")}
    header["seen"] = "exclude"
    count = len(arrays[known["pairs"]["array"]])
    last = NO_TIME if known["last"] is None else known["last"]
    for name, filler in (("values", np.nan), ("times", last)):
        known[name] = {"array": len(arrays)}
        arrays.append(np.full(count, filler))
    nobody = {"record": ["Entities", {"ids": {"objects": {"list": []}}, "attributes": {"dict": []}}]}
    known["unmet_users"] = known["unmet_items"] = nobody
    parts.append({"list": []})  # the arrays among the parameters

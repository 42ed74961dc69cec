"""Read the folder that a run wrote, in this release or an earlier one."""

import json
from pathlib import Path
from typing import Any

from tarsbench.core.errors import DataError
from tarsbench.report.first_release import read_first_release
from tarsbench.report.results import Results
from tarsbench.report.stored import STORED, load_results

RECORD = "run.json"


def read_results(folder: Path) -> Results:
    if not (record := read_record(folder)):
        raise DataError(f"{folder}: is not the folder of a run, since it has no {RECORD} that a run wrote")
    if "checksums" not in record:
        return read_first_release(folder, record)
    if not (folder / STORED).is_file():
        raise DataError(f"{folder}: has no {STORED}; the same `tarsbench run` again writes it")
    return load_results(folder / STORED)


def read_record(folder: Path) -> dict[str, Any]:
    """The folder's run.json, or nothing if it has none that a run of this format wrote."""
    match read_json(folder / RECORD):
        case {"format": 1, "versions": {"tarsbench": str()}, "files": list()} as record:
            return record
    return {}


def read_json(path: Path) -> Any:
    """None for a file that is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None

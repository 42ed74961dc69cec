"""Read Epinions and Ciao, the product reviews that Jiliang Tang published as tables of numbers."""

from pathlib import Path

import numpy as np
import pandas as pd

from tarsbench.core.errors import DataError
from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.data.io.raw import RawRatings
from tarsbench.data.io.reader import read_ratings
from tarsbench.data.spec import Reading

NOT_RATED = 0
SLICE_COUNT = 11
SLICE_SECONDS = 365 * SECONDS_PER_DAY  # the slices have no dates, so they are placed a year apart


def read_reviews(paths: dict[str, Path], reading: Reading, seconds_per_unit: int = 1) -> RawRatings:
    """The ratings of the dataset's only file."""
    [path] = paths.values()
    reading = reading.model_copy(update={"unrated": (NOT_RATED, *reading.unrated)})
    frame = reviews_frame(path, seconds_per_unit)
    if frame["time"].max() <= SLICE_COUNT:  # the text edition has no checksum to identify it
        raise DataError(
            f"{path}: its times are slice numbers from 1 to {SLICE_COUNT}, as in the dataset "
            "epinions-slices, not timestamps; replace or delete it"
        )
    return read_ratings(frame, reading)


def read_sliced_reviews(paths: dict[str, Path], reading: Reading) -> RawRatings:
    """The ratings of the edition whose times are the numbers of time slices."""
    raw = read_reviews(paths, reading, SLICE_SECONDS)
    raw.facts["note"] = "time slices placed a year apart"
    return raw


def reviews_frame(path: Path, seconds_per_unit: int = 1) -> pd.DataFrame:
    """The user, item, rating and time in seconds of each row of a MATLAB or text file."""
    try:
        if path.suffix == ".mat":
            from scipy.io import loadmat

            # Each file has one variable, named `rating` or `rating_with_timestamp`.
            [numbers] = (value for key, value in loadmat(path).items() if not key.startswith("__"))
        else:
            numbers = np.loadtxt(path, ndmin=2)
        user, item, _category, rating, _helpfulness, time = numbers.astype(np.int64).T
    except ValueError as error:
        raise DataError(f"{path}: expected six columns of numbers ({error})") from None
    return pd.DataFrame({"user": user, "item": item, "rating": rating, "time": time * seconds_per_unit})

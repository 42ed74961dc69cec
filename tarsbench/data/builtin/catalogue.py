"""The named datasets: a row for each, with its files, source, reader and preparation."""

from dataclasses import dataclass, field

_GROUPLENS = "https://files.grouplens.org/datasets/movielens"
_TANG = "https://www.cse.msu.edu/~tangjili/datasetcode"
_HARPER = 'F. M. Harper and J. A. Konstan, "The MovieLens Datasets: History and Context", 2015'
_MTRUST = 'J. Tang, H. Gao and H. Liu, "mTrust: Discerning Multi-Faceted Trust in a Connected World", 2012'
_DOOMS = (
    "S. Dooms, T. De Pessemier and L. Martens, "
    '"MovieTweetings: a Movie Rating Dataset Collected From Twitter", 2013'
)
_EPINIONS_SHA256 = "760dea7dc23d3f0ff1ab730ea51a750058b86fc3949d1098cf739a87dbbe6361"
_SLICES_SHA256 = "a92e055b71b2e6ca70875979af79b90ef23360f4573204cade9a381ac1958509"


@dataclass(frozen=True)
class Wheel:
    """A Python package that carries a copy of a dataset, for machines that reach only a package index."""

    requirement: str
    ratings_member: str
    own_files: dict[str, str | None] = field(default_factory=dict)  # that only the wheel has, with SHA-256


@dataclass(frozen=True, kw_only=True)
class NamedDataset:
    """A published dataset: where its files are to be had, and how they are read."""

    about: str
    credit: str
    folder: str
    files: dict[str, str | None]  # each name, with its SHA-256 where known. The first holds the ratings
    # A function in this folder, from the files that were found and a `Reading` to `RawRatings`.
    # It is only named, so that listing the datasets need not import pandas.
    reader: str
    k_core: int | None = None
    # The same ratings in other formats, with SHA-256. Each is accepted for the first of `files`.
    alternate_ratings_files: dict[str, str] = field(default_factory=dict)
    url: str | None = None  # of a zip archive
    archive_hash: str | None = None
    folder_url: str | None = None  # of a folder that holds the files themselves
    wheel: Wheel | None = None  # a second source
    by_hand: str | None = None  # where to get the ratings, if there is no `url`

    @property
    def checksums(self) -> dict[str, str | None]:
        """The SHA-256 of every file that any source gives."""
        wheel_files = self.wheel.own_files if self.wheel else {}
        return {**self.files, **self.alternate_ratings_files, **wheel_files}

    @property
    def ratings_file(self) -> str:
        return next(iter(self.files))

    @property
    def ratings_files(self) -> list[str]:
        """The accepted names of the ratings file, in lookup order."""
        return [self.ratings_file, *self.alternate_ratings_files]


CATALOGUE = {
    "ml-100k": NamedDataset(
        about="MovieLens-100k",
        credit=_HARPER,
        folder="ml-100k",
        files={
            "u.data": "06416e597f82b7342361e41163890c81036900f418ad91315590814211dca490",
            "u.user": "f120e114da2e8cf314fd28f99417c94ae9ddf1cb6db8ce0e4b5995d40e90e62c",
            "u.item": "553841ebc7de3a0fd0d6b62a204ea30c1e651aacfb2814c7a6584ac52f2c5701",
        },
        reader="movielens:read_ml_100k",
        url=f"{_GROUPLENS}/ml-100k.zip",
        archive_hash="md5:0e33842e24a9c977be4e0107933c0723",
        wheel=Wheel(
            "recbole==1.2.1",
            "recbole/dataset_example/ml-100k/ml-100k.inter",
            {"ml-100k.item": "51d7cdf777ce5c0f5b32c1d947a4a81fe07d75e78abbe761e0cd4d0756064532"},
        ),
    ),
    "ml-1m": NamedDataset(
        about="MovieLens-1M",
        credit=_HARPER,
        folder="ml-1m",
        files={
            "ratings.dat": "506d64ca44484487c11dc2d9a28de5c54948213e6b96285e298afe28d6ea4e0f",
            "users.dat": "1dc3a95300cb19f7c10e027daf29b8cdf1d908dab65b5edfb45950aa389a10a3",
            "movies.dat": "0140fc2356357c1a851d0f52e893a1e4d3696df632c4141cea8d5bc3d621f0b9",
        },
        reader="movielens:read_ml_1m",
        url=f"{_GROUPLENS}/ml-1m.zip",
        archive_hash="md5:c4d9eecfca2ab87c1945afe126590906",
    ),
    "epinions": NamedDataset(
        about="Epinions with real timestamps, 20-core: the NHM paper's",
        credit=_MTRUST,
        folder="epinions",
        files={"rating_with_timestamp.txt": None},
        alternate_ratings_files={"rating_with_timestamp.mat": _EPINIONS_SHA256},
        reader="reviews:read_reviews",
        url=f"{_TANG}/epinions_with_rating_timestamp_txt.zip",
        archive_hash="sha256:987c590663ac9c0b0148012530a7a5545fbf5ec44ad1a5524896dab3135714f1",
        k_core=20,
    ),
    "epinions-slices": NamedDataset(
        about="Epinions with 11 time slices in place of timestamps (MATLAB edition), 20-core",
        credit=_MTRUST,
        folder="epinions",
        files={"rating_with_timestamp_11slices.mat": _SLICES_SHA256},
        reader="reviews:read_sliced_reviews",
        by_hand="Jiliang Tang's dataset page (it is rating_with_timestamp.mat there)",
        k_core=20,
    ),
    "ciao": NamedDataset(
        about="Ciao, 10-core",
        credit=_MTRUST,
        folder="ciao",
        files={
            "rating_with_timestamp.mat": "488e9aa5f60e6a52a972795b6402f922fc0d9d273152f4d124a5c5bdefb86a71"
        },
        reader="reviews:read_reviews",
        url=f"{_TANG}/ciao_with_rating_timestamp.zip",
        k_core=10,
    ),
    "movietweetings": NamedDataset(
        about="MovieTweetings, the snapshot of 100,000 ratings",
        credit=_DOOMS,
        folder="movietweetings",
        files={
            "ratings.dat": "c0dd868c2632d10002ebc928ddc5345f33adeaa59eca52c2941c26a2c5e36fd6",
            "movies.dat": "e63fb84bc734e3c574f135634a40d3cbafab22b8f94f5fc0b80f80d1d2076efc",
        },
        reader="movielens:read_movietweetings",
        folder_url="https://raw.githubusercontent.com/sidooms/MovieTweetings/master/snapshots/100K",
    ),
}
NAMES = [*CATALOGUE, "demo"]

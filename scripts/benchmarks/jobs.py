"""The jobs of `bench.py`. To add one, add it to `JOBS`, and put any new peer in `peers/`."""

from functools import partial
from typing import NamedTuple

from benchmarks.entry import Entry
from benchmarks.measures import (
    Measure,
    cell,
    file_to_dataset,
    file_to_score,
    fit,
    fit_and_lists,
    fit_for_last_events,
)


class Job(NamedTuple):
    """Each of our models among `entries` is held against each of the peers."""

    measure: Measure
    dataset: str
    entries: list[Entry]


CL = partial(cell, "cl")
TOO = partial(cell, {"name": "too", "ties": "sequential"})  # as River's loop learns

SGD = Entry("pmf", biases=True, epochs=20, regularization=0.05)
CORNAC_MF = Entry("cornac_mf.py:MF")
# With its default of three steps of conjugate gradients, and with the two that `ials` takes.
IMPLICIT_ALS = [Entry("implicit_rankers.py:ALS"), Entry("implicit_rankers.py:ALS", steps=2)]
SASREC_EPOCH = [
    # At the peer's size, and with more negatives than there are items, which gives its full softmax.
    Entry("sasrec", epochs=1, device="cpu", length=200, negatives=10**6),
    Entry("sasrec", epochs=1, device="cpu"),
    Entry("rectools_sasrec.py:SASRec"),
]
OTHERS = ["mean", "biases", "pmf", "ckf", "rrn", "nhm", "user-cf", "time-cf", "cnn", "tcpr", "drift-filter"]

JOBS = {
    "file-to-dataset": Job(
        file_to_dataset, "ml-1m", [Entry("tarsbench"), Entry("surprise_knn.py:file_to_dataset")]
    ),
    "file-to-score": Job(file_to_score, "ml-1m", [SGD, Entry("cornac_mf.py:file_to_score")]),
    "sgd-fit": Job(fit, "ml-1m", [SGD, CORNAC_MF]),
    "neighbours": Job(
        CL, "ml-1m", [Entry("twcf"), Entry("lenskit_knn.py:ItemKNN"), Entry("surprise_knn.py:KNNBaseline")]
    ),
    "online": Job(TOO, "ml-1m", [Entry("drift-filter"), Entry("nhm"), Entry("river_mf.py:BiasedMF")]),
    "bayesian": Job(CL, "ml-1m", [Entry("drift-gibbs"), Entry("myfm_flipped.py:Flipped")]),
    "refits": Job(TOO, "ml-100k", [SGD, CORNAC_MF]),
    "towers-epoch": Job(
        fit, "ml-1m", [Entry("tcpr", epochs=1, device="cpu"), Entry("plain_towers.py:PlainTowers")]
    ),
    "als-lists": Job(fit_and_lists, "ml-1m", [Entry("ials"), *IMPLICIT_ALS]),
    "cosine-lists": Job(fit_and_lists, "ml-1m", [Entry("item-knn"), Entry("implicit_rankers.py:Cosine")]),
    "ease-lists": Job(fit_and_lists, "ml-1m", [Entry("ease"), Entry("cornac_ease.py:EASE")]),
    "fits": Job(fit, "ml-1m", [Entry(name) for name in ("drift-gibbs", "ials", "ease", "item-knn")]),
    "sasrec-epoch": Job(fit_for_last_events, "ml-1m", SASREC_EPOCH),
    "others": Job(CL, "ml-100k", [Entry(name) for name in OTHERS]),
}

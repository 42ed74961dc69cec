"""What `fit` and `update` are given when a model asks for validation events, or learns in blocks."""

from pathlib import Path

import numpy as np
import pytest
from support import cli, demo, frame_of, refusal

import tarsbench
from tarsbench.testing import assert_contract

SIZE = 1000
SMALL = {"datasets": {"name": "demo", "size": SIZE}, "jobs": 0, "cold": "score", "ties": "sequential"}
CALLS = []


def rows(events):
    times = events.time.tolist()
    return list(zip(events.users.ids[events.user], events.items.ids[events.item], times, strict=True))


@pytest.fixture(autouse=True)
def _no_calls_yet():
    CALLS.clear()


class Stops:
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, ratings, validation):
        self.ids = ratings.users.ids
        assert self.ids.tolist() == validation.users.ids.tolist() and ratings.n_items == validation.n_items
        CALLS.append(("fit", rows(ratings), rows(validation)))
        self.value = ratings.value.mean()

    def predict(self, queries):
        known = queries.user[queries.user < len(self.ids)]
        assert (queries.users.ids[known] == self.ids[known]).all()  # an index keeps its meaning
        CALLS.append(("predict", rows(queries)))
        return np.full(len(queries), self.value + self.shift)


class Blocks(Stops):
    in_blocks = True

    def update(self, ratings):
        CALLS.append(("update", rows(ratings)))
        self.value = ratings.value.mean()


def without_last_of_each_user(events):
    last = {row[0]: row for row in events}
    return [row for row in events if last[row[0]] != row], [row for row in events if last[row[0]] == row]


def expected_parts(protocol, times):
    """The test rows, and then `times` validation parts, each cut from what is left; and that rest."""
    rest = rows(demo(SIZE).in_time_order())
    if protocol == "cl":
        rest = rows(demo(SIZE)[np.random.default_rng(0).permutation(SIZE)])
    parts = []
    for percent in [80] + [90] * times:
        cut = len(rest) * percent // 100
        rest, part = without_last_of_each_user(rest) if protocol == "loo" else (rest[:cut], rest[cut:])
        parts.append(part)
    return rest, parts


@pytest.mark.parametrize("protocol", ["cl", "to", "loo"])
def test_fit_gets_the_protocols_part_and_a_trial_one_before_the_rows_that_score_it(protocol):
    results = tarsbench.run(**SMALL, protocols=protocol, models={"name": Stops, "grid": {"shift": [0]}})
    assert results.status[0] == "ok"
    training, (test, validation) = expected_parts(protocol, 1)
    inner_training, (_, _, inner_validation) = expected_parts(protocol, 2)
    assert CALLS[1::2] == [("predict", validation), ("predict", test)]
    parts = [(inner_training, inner_validation), (training, validation)]
    for (_, fitted, held_out), (first, last) in zip(CALLS[::2], parts, strict=True):
        assert sorted(fitted + held_out) == sorted(first + last)
        assert len(held_out) == len(first + last) * 2 // 100
        assert set(held_out) < set(last)
        assert (held_out == last[-len(held_out) :]) == (protocol != "loo")


@pytest.mark.parametrize(
    "model",
    [
        {"name": type("Model", (Stops,), {"validation_fraction": 0.1})},
        {"name": "cnn", "params": {"validation": 0.1, "epochs": 1}},
        {"name": "cnn", "params": {"epochs": 1}, "grid": {"validation": [0.1]}},
    ],
)
def test_table_marks_a_model_that_holds_out_more(model):
    tarsbench.run(**SMALL, models=[model | {"label": "larger"}, Stops], out="out")
    assert cli("report", "out", "--out", "report").returncode == 0
    tables = Path("report/tables.md").read_text()
    assert "larger holds out up to 10% of its training events" in tables
    assert "Stops holds out" not in tables
    assert {len(call[2]) for call in CALLS if call[0] == "fit"} == ({16} if "params" in model else {16, 80})


@pytest.mark.parametrize("name", ["rrn", "cnn", "tcpr", "sasrec"])
def test_builtin_network_holds_out_at_most_two_percent(name):
    assert 0 < tarsbench.create_model(name).params.validation <= 0.02


def test_each_refit_holds_out_the_last_two_percent_of_its_rows():
    tarsbench.run(**SMALL, protocols="too", models=Stops, refits=3)
    stream = rows(demo(SIZE).in_time_order())
    expected = [("fit", stream[: n * 98 // 100], stream[n * 98 // 100 : n]) for n in (250, 500, 750)]
    assert CALLS[::2] == expected


def test_a_ranker_can_size_its_scores_by_its_training_part():
    class Counts:
        def fit(self, events, validation=None):
            assert validation.item.max() > events.item.max()
            self.counts = np.bincount(events.item, minlength=events.n_items)

        def score_items(self, requests):
            return np.tile(self.counts, (len(requests), 1))

    frame = frame_of(demo(SIZE).in_time_order())
    frame.loc[790, "item"] = "only in the validation part"
    assert tarsbench.run(datasets=frame, protocols="to", models=Counts, jobs=0).status[0] == "ok"


def test_an_argument_with_another_meaning_is_left_alone():
    class Share(Stops):
        def fit(self, ratings, validation=0.1):
            assert validation == 0.1 and len(ratings) == 800
            super().fit(ratings, ratings)

    assert tarsbench.run(**SMALL, models=Share).status[0] == "ok"


@pytest.mark.parametrize("needs_time", [False, True])
def test_train_holds_out_two_percent(needs_time):
    model = type("Model", (Stops,), {"needs_time": needs_time})
    tarsbench.train(tarsbench.load_dataset("demo", size=SIZE), model)
    _, training, validation = [call for call in CALLS if call[0] == "fit"][-1]
    stream = rows(demo(SIZE).in_time_order())
    assert sorted(training + validation) == sorted(stream) and len(validation) == 20
    assert (validation == stream[980:]) == needs_time


def test_a_block_is_answered_in_one_call_and_then_learned():
    results = tarsbench.run(**SMALL, protocols="too", models=Blocks, refits=3)
    stream = rows(demo(SIZE).in_time_order())
    assert [
        ("fit", stream[:245], stream[245:250]),
        ("predict", stream[250:500]),
        ("update", stream[250:500]),
        ("predict", stream[500:750]),
        ("update", stream[500:750]),
        ("predict", stream[750:]),
    ] == CALLS
    assert results.refits[0] == 3 and "updated in blocks" in results.note[0]


def test_blocks_with_nothing_to_score_are_learned_too():
    tarsbench.run(**SMALL, protocols="too", models=Blocks, refits=9, sample=1, score_from=10)
    updated = [row for call in CALLS if call[0] == "update" for row in call[1]]
    stream = rows(demo(SIZE).in_time_order())
    [scored] = CALLS[-1][1]
    assert updated and updated == stream[100 : stream.index(scored) // 100 * 100]


def test_an_entry_overrules_the_class():
    models = [
        {"name": Blocks, "in_blocks": False},
        {"name": "mean", "label": "blocks", "in_blocks": True},
        "mean",
    ]
    results = tarsbench.run(**SMALL, protocols="too", models=models, refits=1)
    assert CALLS[0][2] == [] and {len(call[1]) for call in CALLS} == {1}
    assert results.refits.isna().tolist() == [True, False, True]
    values = demo(SIZE).in_time_order().value
    means = np.r_[3, np.cumsum(values) / np.arange(1, SIZE + 1)][np.arange(SIZE).clip(max=500)]
    assert results.rmse[1] == pytest.approx(np.sqrt(np.mean((means - values) ** 2)))


def test_blocks_need_update():
    flags = "run --dataset demo --model ease --set ease.in_blocks=true"
    assert "no method update" in refusal(*flags.split())


def test_the_contract_gives_validation_events():
    assert_contract(Blocks)

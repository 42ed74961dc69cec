"""The order of a file's rows does not reach a result of a time-ordered protocol."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK, cli, demo, frame_of, ratings_of

import tarsbench
from tarsbench.core import ties
from tarsbench.core.ties import find_tie_sort_column, sort_by_time
from tarsbench.core.units import DAY
from tarsbench.models.registry import MODELS
from tarsbench.splits.registry import SPLITS

TIME_ORDERED = ["to", "too", "rolling", "loo"]
ROW = st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 5), st.integers(0, 3))
ROWS = st.lists(ROW, min_size=2, max_size=40, unique=True).filter(lambda rows: rows[0][2] != rows[1][2])
PERMUTED_ROWS = ROWS.flatmap(lambda rows: st.tuples(st.just(rows), st.permutations(rows)))


def create_dated_frame(row_count=600):
    """Return shuffled ratings whose times are 20 distinct dates."""
    frame = frame_of(demo(row_count).in_time_order()).astype({"user": int, "item": int})
    frame["time"] = pd.to_datetime((19_000 + np.arange(row_count) * 20 // row_count) * DAY)
    return frame.sample(frac=1, random_state=0)


def describe_plan(plan):
    events = plan.events
    columns = [events.user, events.item, events.value, events.time, events.users.ids, events.items.ids]
    return [column.tolist() for column in [*columns, plan.scored, plan.visible]], plan.fit_points


@pytest.mark.parametrize("protocol", TIME_ORDERED)
@given(PERMUTED_ROWS)
def test_plan_is_invariant_to_row_permutation(protocol, permuted_rows):
    settings = {"sample": 5} if protocol == "too" else {}
    for split in SPLITS[protocol](**settings).parts():
        first, second = (split.plan(ratings_of(rows)) for rows in permuted_rows)
        assert describe_plan(first) == describe_plan(second)


@given(PERMUTED_ROWS)
def test_sort_by_time_is_invariant_when_all_hashes_collide(permuted_rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ties, "_hash_pairs", lambda events: np.zeros(len(events), np.uint64))
        first, second = (frame_of(sort_by_time(ratings_of(rows), "together")) for rows in permuted_rows)
    assert first.equals(second)
    assert first.time.is_monotonic_increasing


def test_sort_by_time_ignores_ratings_and_reveals_no_column():
    frame = create_dated_frame(2000).drop_duplicates(["user", "item", "time"]).sort_values("item")
    original, inverted = (
        sort_by_time(tarsbench.load_dataset(rows).events, "together")
        for rows in (frame, frame.assign(rating=6 - frame.rating))
    )
    assert frame_of(original)[["user", "item"]].equals(frame_of(inverted)[["user", "item"]])
    assert find_tie_sort_column(original.renumbered()) is None


def test_results_of_every_model_are_invariant_to_row_order():
    frame = create_dated_frame(300)
    models = [{"name": name, "params": QUICK.get(name, {})} for name in MODELS]
    protocols = ["to", {"name": "too", "refits": 1}, {"name": "rolling", "cuts": 80}, "loo"]
    by_item, by_rating = (
        tarsbench.run(datasets=frame.sort_values(key), models=models, protocols=protocols, jobs=0)
        for key in ("item", "rating")
    )
    assert set(by_item.status) == {"ok"}
    pd.testing.assert_frame_equal(
        by_item.drop(columns="seconds"), by_rating.drop(columns="seconds"), check_exact=True
    )


def test_trail_gains_from_a_file_sorted_by_item_only_with_sequential_ties():
    frame = create_dated_frame(2000).sort_values("item")
    protocols = ["too", {"name": "too", "label": "sequential", "ties": "sequential"}]
    results = tarsbench.run(datasets=frame, models="trail", protocols=protocols, jobs=0)
    default, sequential = results["ndcg@10"]
    assert sequential > 2 * default


@pytest.mark.parametrize(
    ("keys", "is_ascending", "expected"),
    [
        (["item"], True, "item"),
        (["item"], False, "item"),
        (["user", "item"], True, "item"),
        (["time", "item_text"], True, "item"),
        (["item_block"], True, "item"),
        (["rating"], True, "rating"),
        (["user", "rating"], False, "rating"),
        (["user"], True, None),
        (["time"], True, None),
    ],
)
def test_find_tie_sort_column(keys, is_ascending, expected):
    frame = create_dated_frame(2000)
    frame = frame.assign(item_text=frame["item"].astype(str), item_block=frame["item"] * 7919 % 1009)
    frame = frame.sort_values(keys, ascending=is_ascending, kind="stable")
    events = tarsbench.load_dataset(frame[["user", "item", "rating", "time"]]).events
    assert find_tie_sort_column(events) == expected


@pytest.mark.parametrize("rule", ["sequential", "together"])
def test_run_warns_about_sorted_ties_only_when_sequential(rule):
    create_dated_frame().sort_values("rating").to_csv("ratings.csv", index=False)
    done = cli("run", "--dataset=ratings.csv", "--model=mean", f"--set=ties={rule}", "--jobs=0")
    assert ("sorted by rating" in done.stderr) == (rule == "sequential")


def test_caption_names_the_rule_for_one_tie_between_users():
    frame = frame_of(demo(300)).assign(time=pd.date_range("2021-01-01", periods=300))
    frame.to_csv("untied.csv", index=False)
    frame.loc[0, ["user", "time"]] = "another", frame.time[1]
    frame.to_csv("tied.csv", index=False)
    flags = ["--model=mean", "--set=ties=sequential", "--jobs=0"]
    assert "ties: sequential" in cli("run", "--dataset=tied.csv", "--protocol=too", *flags).stdout
    assert "ties:" not in cli("run", "--dataset=tied.csv", "--protocol=cl", *flags).stdout
    assert "ties:" not in cli("run", "--dataset=untied.csv", "--protocol=too", *flags).stdout


def test_caption_reports_a_cut_that_ties_move_far():
    frame = create_dated_frame(400)
    frame.assign(time=frame.time.where(frame.index < 200, frame.time.max())).to_csv("r.csv", index=False)
    flags = ["run", "--dataset=r.csv", "--model=mean", "--jobs=0"]
    assert "which moves 120 tied rows from training to test" in cli(*flags).stdout
    assert "which moves" not in cli(*flags, "--set=train_percent=50").stdout


def test_single_timestamp_selects_cl_and_is_rejected_by_time_ordered_protocols():
    frame = create_dated_frame(300).assign(time=pd.Timestamp("2021-01-01"))
    assert tarsbench.run(datasets=frame, models="mean", jobs=0).protocol[0] == "cl"
    for protocol in TIME_ORDERED:
        with pytest.raises(tarsbench.TarsbenchError, match="two distinct timestamps"):
            tarsbench.run(datasets=frame, models="mean", protocols=protocol, cold="score", jobs=0)


def test_loo_names_the_ties_when_each_user_has_one_timestamp():
    frame = create_dated_frame(300)
    frame["time"] = frame.groupby("user").time.transform("max")
    [status] = tarsbench.run(datasets=frame, models="mean", protocols="loo", jobs=0).status
    assert "each user's rows share one timestamp" in status

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import need, plan_of

from tarsbench import Predictions, load_dataset
from tarsbench.core.scale import Scale
from tarsbench.metrics import intervals
from tarsbench.metrics.base import Grouping, ScoredRows
from tarsbench.metrics.comparison import OK, CellName, ResultRow, compare
from tarsbench.metrics.registry import find_metric
from tarsbench.report.tables import format_figure

RMSE = find_metric("rmse")


def comparison_of(user, *errors_by_model):
    truth = ScoredRows(
        np.zeros(len(user)), Scale(1, 3, 3), groupings={"user": Grouping(user, user.max() + 1)}
    )
    rows = [
        ResultRow(
            CellName("d", "cl", str(k), seed), OK, totals={"rmse": RMSE.totals(truth, Predictions(errors))}
        )
        for k, seeds in enumerate(errors_by_model)
        for seed, errors in enumerate(seeds)
    ]
    return compare(rows, RMSE)[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mse", 5 / 3),
        ("rmse", (5 / 3) ** 0.5),
        ("mae", 1),
        ("nll", -np.log(0.5 * 0.25 * 0.25) / 3),
        ("calibration", (abs(1.5 - 1) + abs(1.5 - 2)) / 9),
    ],
)
def test_metrics_by_hand(name, expected):
    truth = ScoredRows(np.array([1.0, 3, 2]), Scale(1, 3, 3))
    predictions = Predictions(np.array([2.0, 1, 2]), np.array([[0.5, 0.25, 0.25]] * 3))
    metric = find_metric(name)
    assert metric.value(metric.totals(truth, predictions).overall) == pytest.approx(expected)


def test_seeds_average_losses_not_predictions():
    assert comparison_of(np.arange(4), [np.ones(4), -np.ones(4)]).summaries[0].value == 1


@pytest.fixture(params=["even", "ml-100k"])
def simulation(request):
    """Samples of users whose errors are correlated: each has an offset and a spread of its own."""
    rng = np.random.default_rng(0)
    if request.param == "even":
        user = np.repeat(np.arange(150), rng.integers(5, 60, 150))
    else:  # its TO scores 107 users, so unevenly that they count as about 25
        need("ml-100k")
        plan = plan_of(load_dataset("ml-100k").ratings, "to")
        user = np.unique(plan.ratings.user[plan.scored], return_inverse=True)[1]
    count = user.max() + 1

    def sample(*extra_variances):
        shared = rng.normal(0, 0.5, count)[user] + rng.normal(0, rng.uniform(0, 1.5, count)[user])
        return comparison_of(user, *([shared + rng.normal(0, v**0.5, count)[user]] for v in extra_variances))

    return sample


def test_intervals_cover_the_truth(simulation):
    covered = []
    for _ in range(2500):  # a standard error of 0.0044
        comparison = simulation(0.02, 0.3)
        [better] = [summary for summary in comparison.summaries if summary.model == "0"]
        (low, high), [difference] = better.interval, comparison.differences
        gap = (1.3**0.5 - 1.02**0.5) * (1 if better is comparison.summaries[0] else -1)
        covered.append([low < 1.02**0.5 < high, difference.low < gap < difference.high])
    assert np.mean(covered, 0) == pytest.approx([0.95, 0.95], abs=0.015)


@pytest.mark.parametrize(("models", "least"), [(2, 0.025), (5, 0.005)])
def test_equal_models_are_seldom_told_apart(simulation, models, least):
    alarms = [any(d.p_holm < 0.05 for d in simulation(*[0.05] * models).differences) for _ in range(2000)]
    assert least < np.mean(alarms) < 0.058


@pytest.mark.parametrize("simulation", ["even"], indirect=True)
def test_a_worse_model_is_told_apart(simulation):
    assert not simulation(0.05, 0.05, 0.8).summaries[-1].ties_best


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.floats(0.001, 0.5))
def test_holm_is_the_step_down_procedure(p, alpha):
    rejected = 0
    while rejected < len(p) and sorted(p)[rejected] * (len(p) - rejected) <= alpha:
        rejected += 1
    assert (intervals.holm(np.array(p)) <= alpha).sum() == rejected


def test_an_interval_is_written_as_its_figure_is():
    assert [format_figure(0.00064, 3, like) for like in (0.0013, 0.0009)] == ["0.001", "6.40e-04"]

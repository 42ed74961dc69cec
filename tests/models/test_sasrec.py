"""SASRec against the plain way of writing it, and on patterns that it must learn."""

import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax
from support import demo, plan_of

import tarsbench
from tarsbench.core.errors import ConfigError, Diverged
from tarsbench.core.interactions import Entities, Interactions
from tarsbench.core.requests import Histories
from tarsbench.core.threads import limited_threads
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules
from tarsbench.models.networks import load_weights, weights_of
from tarsbench.models.sasrec import loss as loss_module
from tarsbench.models.sasrec import model as model_module
from tarsbench.models.sasrec import training, validation
from tarsbench.models.sasrec.loss import sampling_chances
from tarsbench.models.sasrec.model import SASRec
from tarsbench.models.sasrec.network import DropoutPool, Transformer, no_dropout
from tarsbench.models.sasrec.sequences import Sequences
from tarsbench.models.sasrec.training import Part, Trainer

SMALL = {"width": 12, "heads": 3, "length": 6, "batch_size": 64}
PARAMS = SASRec(**SMALL).params
N_ITEMS = 15


def events_of(histories):
    """Each history is one user's items. Their times interleave."""
    user = np.repeat(np.arange(len(histories)), [len(items) for items in histories])
    item = np.concatenate(histories)
    time = np.concatenate([np.arange(len(items)) for items in histories])
    users, items = (Entities(np.arange(index.max() + 1).astype(str)) for index in (user, item))
    return Interactions(user, item, time, users, items)


def random_events():
    """Forty users, with 1 to 14 events and some repeats."""
    rng = np.random.default_rng(0)
    return events_of([rng.integers(N_ITEMS, size=1 + user % 14) for user in range(40)])


def requests_of(events):
    return Histories(events).requests(np.arange(events.n_users), None, events.items)


def fitted(events, **params):
    model = SASRec(**SMALL | {"epochs": 2} | params)
    model.fit(events)
    return model


def random_network(n_items=N_ITEMS):
    """No weight is left at 0 or 1, where a missing term would not show."""
    rng = np.random.default_rng(0)
    network = Transformer(n_items, PARAMS)
    shapes = {name: array.shape for name, array in weights_of(network).items()}
    load_weights(network, {name: rng.normal(0, 0.5, shape) for name, shape in shapes.items()})
    return network


def plain_scores(weights, items):
    """The scores after one history, in NumPy, with a loop for each place and head."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    embeddings = weights["item_embedding.weight"].astype(float)
    x = embeddings[items] * PARAMS.width**0.5 + weights["position_embedding.weight"][: len(items)]
    for block in ("blocks.0", "blocks.1"):
        projected = linear(f"{block}.query_key_value", norm(f"{block}.attention_norm", x))
        query, key, value = np.split(projected, 3, axis=1)
        attended = np.zeros_like(x)
        for place in range(len(items)):
            for head in np.split(np.arange(PARAMS.width), PARAMS.heads):
                match = key[: place + 1, head] @ query[place, head] / len(head) ** 0.5
                attention = softmax(match) / np.arange(place + 1, 0, -1)
                attended[place, head] = attention @ value[: place + 1, head] / attention.sum()
        x = x + linear(f"{block}.attention_output", attended)
        hidden = linear(f"{block}.hidden", norm(f"{block}.feed_forward_norm", x))
        x = x + linear(f"{block}.output", np.maximum(hidden, 0))
    return embeddings @ norm("norm", x[-1])


def plain_loss(scores, target, left_out):
    rivals = [item for item in range(len(scores)) if item == target or item not in left_out]
    return logsumexp(scores[rivals]) - scores[target]


def losses_of(trainer, batch, negatives):
    return trainer.backpropagate([Part(batch, no_dropout)], negatives)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(loss_module, "LOGITS_AT_ONCE", 0)
    monkeypatch.setattr(loss_module, "FEWEST_AT_ONCE", 7)


def test_scores_are_those_of_a_plain_transformer_on_the_latest_known_items():
    events, n_known = random_events(), 10
    model = fitted(events[events.item < n_known])
    model.weights = weights_of(random_network(n_known))
    scores = model.score_items(requests_of(events))
    assert (scores[:, n_known:] == -np.inf).all()
    for user, row in enumerate(scores[:, :n_known]):
        items = events.item[(events.user == user) & (events.item < n_known)][-PARAMS.length :]
        expected = plain_scores(model.weights, items) if len(items) else np.bincount(events.item)[:n_known]
        np.testing.assert_allclose(row, expected, atol=1e-4)


def test_a_history_with_no_known_item_gets_the_popular_items():
    events = events_of([[0, 1, 2], [1, 2], [2], [3]])
    model = fitted(events[events.user < 3])
    requests = Histories(events).requests(np.array([99, 3, 0]), None, events.items)
    empty, unknown, known = model.score_items(requests).tolist()
    assert empty == unknown == [1, 2, 3, -np.inf] != known


@torch.no_grad()
def test_an_item_changes_only_its_own_users_outputs_from_there_on():
    network = random_network()
    user = torch.tensor([[7, 7, 7, 2, 2, 2]])
    items = torch.arange(6)[None]
    before = network(network.item_embedding(items), user)
    for place, affected in enumerate([[0, 1, 2], [1, 2], [2], [3, 4, 5], [4, 5], [5]]):
        after = network(network.item_embedding(items.where(items != place, 9)), user)
        assert np.flatnonzero((after != before).any(2)).tolist() == affected


def test_an_epoch_has_each_target_once_in_full_rows_that_differ_from_the_last_epochs():
    sequences, rng = Sequences.of(random_events()), np.random.default_rng(0)
    first, second = (list(sequences.batches(sequences.targets(), (4, 7), rng)) for _ in range(2))
    expected = [n for n, user in enumerate(sequences.user) if user in sequences.user[:n]]
    assert sorted(np.concatenate(first, axis=None)) == expected
    assert sum(batch.shape != (4, 7) for batch in first) <= 2
    assert {row[0] for batch in first for row in batch} != {row[0] for batch in second for row in batch}


@pytest.mark.parametrize("exclude_seen", [False, True])
def test_packed_losses_are_the_full_softmax_of_each_history_alone(exclude_seen, small_chunks):
    sequences, network = Sequences.of(random_events()), random_network()
    trainer, weights = Trainer(network, sequences, PARAMS, exclude_seen), weights_of(network)
    rng = np.random.default_rng(0)
    for batch in sequences.batches(sequences.targets(), (8, PARAMS.length), rng):
        expected = []
        for row in batch:
            for event in row:
                earlier = np.flatnonzero(sequences.user[:event] == sequences.user[event])
                in_row = earlier[np.isin(earlier + 1, row)]
                scores = plain_scores(weights, sequences.item[in_row])
                left_out = sequences.item[earlier] if exclude_seen else []
                expected.append(plain_loss(scores, sequences.item[event], left_out))
        found = losses_of(trainer, batch, rng.permutation(N_ITEMS))
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("exclude_seen", [False, True])
@pytest.mark.parametrize("n_negatives", [0, 9, N_ITEMS])
def test_the_gradients_are_autograds_of_the_plain_softmax(exclude_seen, n_negatives, small_chunks):
    sequences, network, rng = Sequences.of(random_events()), random_network(), np.random.default_rng(0)
    trainer = Trainer(network, sequences, PARAMS, exclude_seen)
    trainer.chances = rng.uniform(0.1, 1, N_ITEMS)
    negatives = rng.permutation(N_ITEMS)[:n_negatives]
    *_, batch, _ = sequences.batches(sequences.targets(), (8, PARAMS.length), rng)

    inputs = network.item_embedding(torch.tensor(sequences.item[batch - 1]))
    outputs = network(inputs, torch.tensor(sequences.user[batch])).flatten(0, 1)
    plain = 0
    for event, scores in zip(batch.ravel(), outputs @ network.item_embedding.weight.T, strict=True):
        first = np.flatnonzero(sequences.user == sequences.user[event])[0] if exclude_seen else event
        rivals = np.setdiff1d(negatives, sequences.item[first : event + 1])
        corrected = scores[rivals] - torch.tensor(trainer.chances[rivals]).log()
        plain -= torch.cat([scores[sequences.item[event], None], corrected]).log_softmax(0)[0]
    expected = torch.autograd.grad(0.3 * plain, list(network.parameters()))

    losses_of(trainer, batch, negatives)  # an earlier step must leave nothing behind
    with limited_threads(2):
        trainer.backpropagate(
            [Part(rows, no_dropout) for rows in np.split(batch, [3])], negatives, weight=0.3
        )
    torch.testing.assert_close([each.grad for each in network.parameters()], expected, atol=1e-4, rtol=1e-4)


def test_threads_repeat_their_result_and_change_only_its_rounding(monkeypatch):
    monkeypatch.setattr(training, "FEWEST_IN_PART", 10)
    events = random_events()

    def scores(threads):
        with limited_threads(threads):
            model = fitted(events, dropout=0.5)
            assert torch.get_num_threads() == threads
        return model.score_items(requests_of(events))

    alone, shared = scores(1), scores(3)
    np.testing.assert_array_equal(shared, scores(3))
    np.testing.assert_allclose(shared, alone, atol=1e-4)
    assert (shared != alone).any()  # so the batches were really cut


def test_sampled_negatives_estimate_the_full_softmax_without_bias():
    sequences, network = Sequences.of(random_events()), random_network()
    network.item_embedding.weight.detach().mul_(0.3)  # so that no one item outweighs the rest
    trainer, rng = Trainer(network, sequences, PARAMS, exclude_seen=False), np.random.default_rng(0)
    batch = sequences.targets()[None, : PARAMS.length]
    full = losses_of(trainer, batch, np.arange(N_ITEMS)).exp()
    trainer.chances = sampling_chances(np.arange(N_ITEMS) ** 2, negatives=7)
    samples = [trainer.sample_negatives(rng) for _ in range(400)]
    sampled = torch.stack([losses_of(trainer, batch, negatives).exp() for negatives in samples])
    assert np.mean([len(negatives) for negatives in samples]) == pytest.approx(7, abs=0.3)
    np.testing.assert_allclose(sampled.mean(0), full, rtol=0.1)


def test_dropout_keeps_the_mean_and_drops_other_values_each_time():
    dropout = DropoutPool(0.2, 10_000, np.random.default_rng(0), torch.device("cpu")).dropout([7, 50])
    first, second = (dropout(torch.ones(100, 100)) for _ in range(2))
    assert first.unique().tolist() == [0, 1.25]
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first * second).mean() == pytest.approx(1, abs=0.03)  # as of independent masks


@pytest.mark.parametrize("exclude_seen", [False, True])
def test_validation_is_the_ndcg_of_some_users_last_events(exclude_seen, monkeypatch):
    monkeypatch.setattr(validation, "SCORES_AT_ONCE", 5 * N_ITEMS)
    sequences, network = Sequences.of(random_events()), random_network()
    held_out = validation.hold_out_last(sequences, 0.1, np.random.default_rng(0))
    assert len(set(held_out)) == len(sequences.targets()) // 10
    losses = validation.validation_losses(network, sequences, held_out, exclude_seen)
    for event, loss in zip(held_out, losses, strict=True):
        *earlier, last = sequences.item[sequences.user == sequences.user[event]]
        scores = plain_scores(weights_of(network), earlier[-PARAMS.length :])
        ranked = [
            item for item in np.argsort(-scores) if item == last or not (exclude_seen and item in earlier)
        ]
        assert 1 - loss == pytest.approx(1 / np.log2(2 + ranked.index(last)), abs=1e-6)


def test_it_keeps_the_best_epoch_and_never_trains_on_validation_events(monkeypatch):
    losses, snapshots, trained, validated = iter([5.0, 3.0, 4.0, 4.0, 1.0]), [], set(), set()
    run_epoch = Trainer.run_epoch

    def watched_epoch(trainer, targets, rng):
        trained.update(targets)
        run_epoch(trainer, targets, rng)

    def scripted_losses(network, sequences, events, exclude_seen):
        validated.update(events)
        snapshots.append(weights_of(network))
        return torch.tensor([next(losses)])

    monkeypatch.setattr(Trainer, "run_epoch", watched_epoch)
    monkeypatch.setattr(model_module, "validation_losses", scripted_losses)
    model = fitted(random_events(), epochs=5, patience=2)
    assert validated and not validated & trained
    is_kept = [(weights["norm.bias"] == model.weights["norm.bias"]).all() for weights in snapshots]
    assert is_kept == [False, True, False, False]


def test_it_learns_a_pattern_that_needs_the_last_two_items():
    """Each user walks round a ring of items, one way or the other. All are equally popular."""
    rng = np.random.default_rng(0)
    walks = [(rng.integers(30) + rng.choice([-1, 1]) * np.arange(5 + n % 8)) % 30 for n in range(300)]
    plan = plan_of(events_of(walks), "loo")
    questions = Questions(rank=RankRules(seen="include"))  # or the way back would be ruled out for it

    def hit_rate(name, **params):
        def create(rng):
            model = tarsbench.create_model(name, **params)
            model.seen = "include"
            return model

        return (answer(create, plan, 0, questions).rankings.ranks == 1).mean()

    # The last item alone would give a half.
    assert hit_rate("sasrec", width=32, length=8, batch_size=256, negatives=15, epochs=25) > 0.9
    assert hit_rate("popular") < 0.1


def test_it_acts_on_the_runs_rule_for_seen_items():
    events = random_events()
    including = SASRec(**SMALL, epochs=2)
    including.seen = "include"
    including.fit(events)
    assert (including.weights["norm.bias"] != fitted(events).weights["norm.bias"]).any()


def test_the_order_of_the_rows_and_an_earlier_fit_change_nothing():
    events = random_events()
    used = fitted(demo(300))
    used.score_items(requests_of(demo(300)))
    used.rng = np.random.default_rng(0)
    used.fit(events[np.random.default_rng(1).permutation(len(events))])
    requests = requests_of(events)
    np.testing.assert_array_equal(used.score_items(requests), fitted(events).score_items(requests))


def test_it_leaves_pytorchs_global_generator_alone():
    events, before = random_events(), torch.get_rng_state()
    fitted(events).score_items(requests_of(events))
    assert torch.equal(torch.get_rng_state(), before)


ODD = {
    "five events": [[0, 1, 2], [1, 0]],
    "one event each": [[0], [1], [1]],
    "one item": [[0] * 50, [0] * 30],
    "one long history": [np.arange(50_000) % 70],
}


@pytest.mark.parametrize("name", ODD)
def test_odd_data_gets_finite_scores(name):
    events = events_of(ODD[name])
    scores = fitted(events, epochs=1, length=64, batch_size=2048).score_items(requests_of(events))
    assert scores.shape == (events.n_users, events.n_items)
    assert np.isfinite(scores).all()


def test_divergence_is_reported():
    with pytest.raises(Diverged):
        fitted(random_events(), learning_rate=1e30, validation=0)


def test_the_heads_must_divide_the_width():
    with pytest.raises(ConfigError, match="multiple of heads"):
        SASRec(width=10, heads=3)

"""Time the top tens of all users, for each model: milliseconds of CPU time a user, on one thread."""

import argparse
import time

import tarsbench
from tarsbench.core.threads import limited_threads
from tarsbench.core.traits import traits_of
from tarsbench.models.registry import MODELS

# Training is cut short in ways that leave the cost of a list as it is. The samplers keep all their blocks.
SHORT = {name: {"epochs": 1} for name in ("rrn", "cnn", "tcpr", "sasrec")}
SHORT |= {name: {"burn_in": 1, "block_sweeps": 1} for name in ("drift", "drift-gibbs")}
SHORT |= {"nhm": {"iterations": 1}}


def milliseconds_a_user(dataset: tarsbench.Dataset, model: str) -> list[float]:
    """In the default order, which pays for the tables that are built on first use; then by rating."""
    recommender = tarsbench.train(dataset, model, **SHORT.get(model, {}))
    users = list(recommender.known.users.ids)
    orders = [None] if traits_of(recommender.model).ranks else [None, "rating"]
    times = []
    with limited_threads(1):
        for by in orders:
            started = time.process_time()
            recommender.recommend(users, by=by)
            times.append(1000 * (time.process_time() - started) / len(users))
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="ml-1m")
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    options = parser.parse_args()
    data = tarsbench.load_dataset(options.dataset)
    print("| Model | Default order | By rating |\n|---|---|---|")
    for name in options.models:
        cells = [f"{ms:.2f}" for ms in milliseconds_a_user(data, name)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

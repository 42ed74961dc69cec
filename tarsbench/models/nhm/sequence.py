"""The general sequence model of the paper's section 2."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.errors import DataError
from tarsbench.models.compiled.jit import kernel
from tarsbench.models.compiled.linalg import pad, padded_zeros
from tarsbench.models.nhm.dynamics import (
    FORWARDS,
    PI,
    UNIFORM,
    Dynamics,
    DynamicsParams,
    new_dynamics,
    transition,
)
from tarsbench.models.nhm.timeline import (
    FIRST_POINT,
    InferenceBuffers,
    Timeline,
    infer,
    new_inference_buffers,
    share_of_pi,
    train_at,
)

# Unlike a user's type, these states need not persist, so the networks start from nothing and learn faster.
DEFAULTS = {"head": "literal", "learning_rate": 0.02, "max_rate": 1}
# Each state starts with a favourite symbol, or the networks would have nothing to tell apart. Every symbol
# has a random weight in this range, and the favourite has this much more for each symbol that there is.
INITIAL_WEIGHT_RANGE = (0.5, 1)
FAVOURITE_WEIGHT = 4
LEAST_COUNT = 1e-6  # of a symbol in a state, so that none becomes impossible
NO_EXAMPLES = np.zeros(0, np.int64)


class SequenceModel:
    """A hidden Markov model of any order over symbols 0, 1, ..., whose transitions are networks.

    Args:
        states: The number of hidden states.
        symbols: The number of different symbols.
        seed: Decides the first weights, and the order of the training examples.
        **params: NHM's `order`, `cell`, `hidden`, `head`, `target`, `pi`, `learning_rate`, `max_rate` and
            `regularization`. The head is literal by default, since these states need not persist.

    Attributes:
        emission: (states, symbols): the paper's B, each state's distribution over symbols.

    >>> model = SequenceModel(states=2, symbols=2, order=2).fit([[0, 0, 1, 1] * 50] * 10)
    >>> model.predict([0, 0, 1, 1, 0], steps=3).argmax(1).tolist()
    [0, 1, 1]
    """

    def __init__(self, states: int, symbols: int, seed: int = 0, **params: Any) -> None:
        self.params = DynamicsParams.parse(DEFAULTS | params)
        self.rng = np.random.default_rng(seed)
        self.dynamics = new_dynamics(self.rng, self.params, states)
        weights = self.rng.uniform(*INITIAL_WEIGHT_RANGE, (states, symbols))
        for state in range(states):
            weights[state, state % symbols] += FAVOURITE_WEIGHT * symbols
        self.emission = _normalized(weights)

    def fit(self, sequences: Iterable[Sequence[int]], iterations: int = 20) -> Self:
        """Alternate inference with updates of B, pi and the networks (section 2.3).

        Args:
            sequences: Lists of symbols, of any lengths.
            iterations: The number of passes over them.

        Returns:
            This model. A second call goes on from what the first has learned.
        """
        observed = [symbols for symbols in map(self._as_symbols, sequences) if len(symbols)]
        for _ in range(iterations):
            counts = np.full(self.emission.shape, LEAST_COUNT)
            pi_total = self.dynamics.ends[UNIFORM].copy()
            for symbols in observed:
                gamma, pi_share = self._infer(symbols, examples=self.rng.permutation(len(symbols)))
                np.add.at(counts.T, symbols, gamma)
                pi_total += pi_share
            self.emission = _normalized(counts)  # eq. 16
            if self.dynamics.learns_pi:
                self.dynamics.ends[PI] = _normalized(pi_total)  # eq. 15
        return self

    def smooth(self, sequence: Sequence[int]) -> Array:
        """Infer the hidden states of a list of symbols (eq. 13).

        Returns:
            (len(sequence), states): the state's distribution at each position, given the whole sequence.
        """
        gamma, _ = self._infer(self._as_symbols(sequence))
        return gamma

    def predict(self, sequence: Sequence[int], steps: int = 1) -> Array:
        """Predict what follows a list of symbols (eq. 14).

        Args:
            sequence: The symbols so far.
            steps: How many positions to look ahead.

        Returns:
            (steps, symbols): the symbol's distribution at each of the next positions.
        """
        gamma, _ = self._infer(self._as_symbols(sequence), ahead=steps)
        return gamma[len(sequence) :] @ self.emission

    def _as_symbols(self, sequence: Sequence[int]) -> Array:
        symbol_count = self.emission.shape[1]
        if not np.isin(sequence, range(symbol_count)).all():
            raise DataError(f"symbols must be whole numbers from 0 to {symbol_count - 1}")
        return np.array(sequence, np.int64)

    def _infer(self, symbols: Array, examples: Array = NO_EXAMPLES, ahead: int = 0) -> tuple[Array, Array]:
        """Gamma at each position and `ahead` more and, after training at `examples`, the term of eq. 15."""
        states = len(self.emission)
        count = len(symbols)
        time = np.arange(float(count + ahead))
        gamma = padded_zeros(count + ahead, states)
        observed = Timeline(
            time=time[:count],
            evidence=pad(self.emission.T[symbols]),
            alpha=padded_zeros(count, states),
            beta=padded_zeros(count, states),
            gamma=gamma[:count],
        )
        pi_share = padded_zeros(states)
        buffers = new_inference_buffers(self.dynamics, self.params.order)
        _infer_and_train(self.dynamics, buffers, observed, time, gamma, examples, pi_share)
        return gamma[:, :states].astype(np.float64), pi_share


def _normalized(weights: Array) -> Array:
    return weights / weights.sum(-1, keepdims=True)


@kernel
def _infer_and_train(
    dynamics: Dynamics,
    buffers: InferenceBuffers,
    observed: Timeline,
    time: Array,
    gamma: Array,
    examples: Array,
    pi_share: Array,
) -> None:
    """Fill `gamma`, which like `time` begins as `observed`'s own and may go further. Then train, if asked."""
    infer(dynamics, buffers, observed, FIRST_POINT)  # eq. 8 to 13
    for t in range(len(observed.time), len(time)):
        transition(gamma[t], dynamics, buffers.trace, gamma, time, t - 1, time[t], FORWARDS)  # eq. 14
    for t in examples:
        train_at(dynamics, buffers, observed, t)  # eq. 18 and 19
    if len(examples):
        share_of_pi(pi_share, dynamics, buffers, observed)

"""The transition network phi or psi: an LSTM or GRU that reads L distributions and gives the next.

The literal head is ``softmax(z)``. The gated one is ``sum(mix[l] * x[l]) + mix[L] * softmax(z)``, over the
inputs x. Both z and the logits of `mix` are linear in the last hidden state.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline, substep
from tarsbench.models.compiled.lanes import clamp, get_lanes, set_lanes
from tarsbench.models.compiled.linalg import (
    add_scaled,
    assign,
    fill,
    lane_starts,
    padded_zeros,
    set_scaled,
    vecmat,
)

# A layer is a stack of planes, each shaped like its weights: those, their gradient, Adam's two moving
# means, and a mask that is 0 where a weight must stay 0.
PLANES = 5
WEIGHT, GRADIENT, MOMENTUM, MEAN_SQUARE, TRAINABLE = range(PLANES)

# The cell's input is a distribution and then, this far past its end: the time gap, a 1 for the bias, and
# the hidden state. The head's input is the last two of these.
GAP, BIAS, HIDDEN = range(3)
HEAD_BIAS, HEAD_HIDDEN = range(2)

# The cell's output is four gates, each as long as the hidden state:
#   LSTM: input, forget, candidate, output
#   GRU: reset, update, the candidate's part from the input, and its part from the hidden state
GATES = 4

# The rows of `Trace.gradients`: the loss's derivative by each of these.
GRADIENT_ROWS = 5
D_OUT, D_HEAD, D_GATES, D_HIDDEN, D_MEMORY = range(GRADIENT_ROWS)

STAY_LOGIT = 7.0  # the nearest input starts with over 99% of the mix at order 3: "nothing changes"
LEAST_LOGIT = -40  # below the largest; a probability then stays far from subnormal numbers, which are slow
TANH_REACH = 6.25  # beyond it, tanh is within 1e-5 of 1


@record("Network", examples_seen="examples")
class Network(NamedTuple):
    """The weights of phi or psi, with the state of their training."""

    cell: Array  # (PLANES, types + 2 + hidden, GATES * hidden)
    head: Array  # (PLANES, 1 + hidden, (types + L + 1)+): its columns give z, then the logits of the mix
    examples_seen: Array  # (1,)
    types: int
    gru: bool
    gated: bool


class Trace(NamedTuple):
    """The inputs and the activations of one call of a network, furthest step first."""

    inputs: Array  # (L + 1, (types + 2 + hidden)+): the cell's; the last row is only for the head's
    gates: Array  # (L, GATES * hidden)
    memory: Array  # (L + 1, hidden): the LSTM's cell state before each step, and after the last
    head: Array  # ((types + L + 1)+,): softmax(z), then the mix
    gradients: Array  # (GRADIENT_ROWS, long enough): the working rows of `training.backward`


def new_network(
    rng: np.random.Generator, types: int, order: int, hidden: int, gru: bool, gated: bool
) -> Network:
    """A network with random weights in its cell, whose head, if gated, repeats the nearest input."""
    cell = padded_zeros(PLANES, types + HIDDEN + hidden, GATES * hidden)
    cell[TRAINABLE] = 1
    if gru:  # each part of its candidate sees only its own source
        _reset, _update, from_input, from_hidden = np.hsplit(cell[TRAINABLE], GATES)
        from_input[types + HIDDEN :] = 0
        from_hidden[: types + BIAS] = 0
    cell[WEIGHT] = rng.uniform(-1, 1, cell[WEIGHT].shape) / math.sqrt(hidden) * cell[TRAINABLE]

    head = padded_zeros(PLANES, HEAD_HIDDEN + hidden, types + order + 1)
    head[TRAINABLE] = 1
    nearest_step = order - 1
    head[WEIGHT, HEAD_BIAS, types + nearest_step] = STAY_LOGIT
    return Network(cell, head, np.zeros(1, np.int64), types, gru, gated)


def new_trace(net: Network, order: int) -> Trace:
    head_inputs, head_outputs = net.head[WEIGHT].shape
    hidden = head_inputs - HEAD_HIDDEN
    return Trace(
        inputs=padded_zeros(order + 1, net.types + HIDDEN + hidden),
        gates=padded_zeros(order, GATES * hidden),
        memory=padded_zeros(order + 1, hidden),
        head=padded_zeros(head_outputs),
        gradients=padded_zeros(GRADIENT_ROWS, max(GATES * hidden, head_outputs)),
    )


@inline
def set_input(net: Network, trace: Trace, step: int, distribution: Array, gap: float) -> None:
    """Give one of the L inputs. The padding spills into the hidden state, which `forward` overwrites."""
    row = trace.inputs[step]
    assign(row[: len(distribution)], distribution)
    row[net.types + GAP] = gap
    row[net.types + BIAS] = 1


@helper
def forward(out: Array, net: Network, trace: Trace) -> None:
    """Set `out` to the network's distribution (eq. 21), for the inputs that `set_input` has given."""
    order = len(trace.gates)
    hidden = trace.memory.shape[1]
    hidden_start = net.types + HIDDEN
    fill(trace.inputs[0, hidden_start : hidden_start + hidden], 0)
    for step in range(order):
        gates = trace.gates[step]
        used_rows = hidden_start + hidden if step > 0 else hidden_start  # the first hidden state is 0
        vecmat(gates, trace.inputs[step], net.cell[WEIGHT, :used_rows])
        next_state = trace.inputs[step + 1, hidden_start : hidden_start + hidden]
        if net.gru:
            _gru_step(gates, trace.inputs[step, hidden_start:], next_state)
        else:
            _lstm_step(gates, trace.memory[step], trace.memory[step + 1], next_state)
    _apply_head(out, net, trace)


@substep
def _lstm_step(gates: Array, memory: Array, next_memory: Array, next_state: Array) -> None:
    """Turn `gates` from sums into activations, and set the next memory and hidden state."""
    hidden = len(next_state)
    for j in lane_starts(next_state):
        input_sum, forget_sum, candidate_sum, output_sum = get_gates(gates, hidden, j)
        input_gate = _sigmoid(input_sum)
        forget_gate = _sigmoid(forget_sum)
        candidate = tanh(candidate_sum)
        output_gate = _sigmoid(output_sum)
        new_memory = forget_gate * get_lanes(memory, j) + input_gate * candidate
        set_lanes(next_memory, j, new_memory)
        set_lanes(next_state, j, output_gate * tanh(new_memory))
        set_gates(gates, hidden, j, (input_gate, forget_gate, candidate, output_gate))


@substep
def _gru_step(gates: Array, state: Array, next_state: Array) -> None:
    """Turn `gates` from sums into activations, and set the next hidden state."""
    hidden = len(next_state)
    for j in lane_starts(next_state):
        reset_sum, update_sum, from_input, from_hidden = get_gates(gates, hidden, j)
        reset_gate = _sigmoid(reset_sum)
        update_gate = _sigmoid(update_sum)
        candidate = tanh(from_input + reset_gate * from_hidden)
        set_lanes(next_state, j, (1 - update_gate) * candidate + update_gate * get_lanes(state, j))
        set_gates(gates, hidden, j, (reset_gate, update_gate, candidate, from_hidden))


@substep
def _apply_head(out: Array, net: Network, trace: Trace) -> None:
    """Set `out` to the mix of the inputs and softmax(z). The literal head's mix is all softmax(z)."""
    order = len(trace.gates)
    types = net.types
    head_input = trace.inputs[order, types + BIAS :]
    head_input[HEAD_BIAS] = 1
    vecmat(trace.head, head_input, net.head[WEIGHT])
    mix = trace.head[types : types + order + 1]
    _softmax(trace.head[:types])
    _softmax(mix)
    if not net.gated:
        for step in range(order):
            mix[step] = 0
        mix[order] = 1
    set_scaled(out, mix[order], trace.head)
    for step in range(order):
        add_scaled(out, mix[step], trace.inputs[step])
    for k in range(types, len(out)):  # the padding has caught what follows each distribution
        out[k] = 0


@inline
def get_gates(row: Array, hidden: int, j: int) -> tuple[Any, Any, Any, Any]:
    """The lanes from `j` of each of the four gates."""
    return (
        get_lanes(row, j),
        get_lanes(row, hidden + j),
        get_lanes(row, 2 * hidden + j),
        get_lanes(row, 3 * hidden + j),
    )


@inline
def set_gates(row: Array, hidden: int, j: int, gates: tuple[Any, Any, Any, Any]) -> None:
    first, second, third, fourth = gates
    set_lanes(row, j, first)
    set_lanes(row, hidden + j, second)
    set_lanes(row, 2 * hidden + j, third)
    set_lanes(row, 3 * hidden + j, fourth)


@inline
def tanh(x: Any) -> Any:
    """tanh of lanes, within 1e-5: Lambert's continued fraction, multiplied out."""
    x = clamp(x, -TANH_REACH, TANH_REACH)
    square = x * x
    numerator = (((square + 990) * square + 135135) * square + 4729725) * square + 34459425
    denominator = (((45 * square + 13860) * square + 945945) * square + 16216200) * square + 34459425
    return x * numerator / denominator


@inline
def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * tanh(0.5 * x)


@inline
def _softmax(logits: Array) -> None:
    """Turn `logits` into probabilities, in place."""
    largest = logits[0]
    for logit in logits:
        largest = max(largest, logit)
    total = np.float32(0)
    for k in range(len(logits)):
        logits[k] = math.exp(max(logits[k] - largest, np.float32(LEAST_LOGIT)))
        total += logits[k]
    for k in range(len(logits)):
        logits[k] /= total

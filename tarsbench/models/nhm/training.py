"""Training a transition network: backpropagation of the cross-entropy, and Adam (Kingma and Ba, 2015).

`d_x` is the derivative of the loss by x.
"""

import math

from numpy import float32
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline, substep
from tarsbench.models.compiled.lanes import get_lanes, set_lanes
from tarsbench.models.compiled.linalg import add_outer, dot, fill, lane_starts
from tarsbench.models.nhm.network import (
    BIAS,
    D_GATES,
    D_HEAD,
    D_HIDDEN,
    D_MEMORY,
    D_OUT,
    GATES,
    GRADIENT,
    HEAD_BIAS,
    HEAD_HIDDEN,
    HIDDEN,
    MEAN_SQUARE,
    MOMENTUM,
    TRAINABLE,
    WEIGHT,
    Network,
    Trace,
    get_gates,
    set_gates,
    tanh,
)

BATCH_SIZE = 32  # examples in an Adam step
# Adam's usual constants.
BETA_1 = 0.9
BETA_2 = 0.999
EPSILON = float32(1e-8)
LEAST_GRADIENT = float32(1e-15)  # keeps its square from turning subnormal, which is very slow
LEAST_PROBABILITY = 1e-9  # added to a divisor, which is 0 in the padding


@helper
def train(
    net: Network, trace: Trace, out: Array, target: Array, learning_rate: float, penalty: float
) -> None:
    """Learn that the last `forward` should give `target`, not `out`. The weights move once a batch."""
    backward(net, trace, out, target)
    net.examples_seen[0] += 1
    if net.examples_seen[0] % BATCH_SIZE == 0:
        steps = float(net.examples_seen[0] // BATCH_SIZE)
        step_size = float32(learning_rate * math.sqrt(1 - BETA_2**steps) / (1 - BETA_1**steps))
        for layer, bias_row in ((net.cell, net.types + BIAS), (net.head, HEAD_BIAS)):
            for row in range(layer.shape[1]):
                _adam_step(layer, row, step_size, float32(0 if row == bias_row else penalty))


@helper
def backward(net: Network, trace: Trace, out: Array, target: Array) -> None:
    """Add the gradient of the cross-entropy between `target` and the `out` of the last `forward`."""
    order = len(trace.gates)
    hidden = trace.memory.shape[1]
    hidden_start = net.types + HIDDEN
    d_gates = trace.gradients[D_GATES, : GATES * hidden]
    d_hidden = trace.gradients[D_HIDDEN, :hidden]
    d_memory = trace.gradients[D_MEMORY, :hidden]
    _head_backward(d_hidden, net, trace, out, target)
    fill(d_memory, 0)
    for step in range(order - 1, -1, -1):
        gates = trace.gates[step]
        if net.gru:
            _gru_backward(d_gates, d_hidden, gates, trace.inputs[step, hidden_start:])
        else:
            _lstm_backward(d_gates, d_hidden, d_memory, gates, trace.memory[step], trace.memory[step + 1])
        used_hidden = hidden if step > 0 else 0  # the first hidden state is 0
        add_outer(net.cell[GRADIENT, : hidden_start + used_hidden], 1, trace.inputs[step], d_gates)
        for k in range(used_hidden):
            d_hidden[k] += dot(d_gates, net.cell[WEIGHT, hidden_start + k])


@substep
def _head_backward(d_hidden: Array, net: Network, trace: Trace, out: Array, target: Array) -> None:
    """Add the head's gradient, and set `d_hidden` for the last hidden state."""
    order = len(trace.gates)
    types = net.types
    mix = trace.head[types:]
    d_out = trace.gradients[D_OUT, : len(out)]
    for j in lane_starts(out):
        set_lanes(d_out, j, -1 * get_lanes(target, j) / (get_lanes(out, j) + LEAST_PROBABILITY))

    # Through each softmax s: d_logit[k] = s[k] * (d_s[k] - d_s @ s).
    d_head = trace.gradients[D_HEAD, : len(trace.head)]
    d_last_mix = dot(d_out, trace.head)
    mean_d_mix = dot(d_out, out)
    fill(d_head, 0)
    for k in range(types):
        d_head[k] = mix[order] * trace.head[k] * (d_out[k] - d_last_mix)
    for step in range(order + 1):
        d_mix = dot(d_out, trace.inputs[step]) if step < order else d_last_mix
        d_head[types + step] = mix[step] * (d_mix - mean_d_mix)

    add_outer(net.head[GRADIENT], 1, trace.inputs[order, types + BIAS :], d_head)
    for k in range(len(d_hidden)):
        d_hidden[k] = dot(d_head, net.head[WEIGHT, HEAD_HIDDEN + k])


@substep
def _lstm_backward(
    d_gates: Array, d_hidden: Array, d_memory: Array, gates: Array, memory: Array, next_memory: Array
) -> None:
    """Set `d_gates` for one step's sums, and move `d_memory` back over the step.

    `d_hidden` becomes 0, as the earlier hidden state acts only through the gates.
    """
    hidden = len(d_hidden)
    for j in lane_starts(d_hidden):
        input_gate, forget_gate, candidate, output_gate = get_gates(gates, hidden, j)
        d_state = get_lanes(d_hidden, j)
        squashed = tanh(get_lanes(next_memory, j))
        d_next_memory = get_lanes(d_memory, j) + d_state * output_gate * (1 - squashed * squashed)
        d_input = d_next_memory * candidate * input_gate * (1 - input_gate)
        d_forget = d_next_memory * get_lanes(memory, j) * forget_gate * (1 - forget_gate)
        d_candidate = d_next_memory * input_gate * (1 - candidate * candidate)
        d_output = d_state * squashed * output_gate * (1 - output_gate)
        set_lanes(d_memory, j, d_next_memory * forget_gate)
        set_lanes(d_hidden, j, 0)
        set_gates(d_gates, hidden, j, (d_input, d_forget, d_candidate, d_output))


@substep
def _gru_backward(d_gates: Array, d_hidden: Array, gates: Array, state: Array) -> None:
    """Set `d_gates` for one step's sums, and `d_hidden` to the part that does not pass through them."""
    hidden = len(d_hidden)
    for j in lane_starts(d_hidden):
        reset_gate, update_gate, candidate, from_hidden = get_gates(gates, hidden, j)
        d_state = get_lanes(d_hidden, j)
        d_from_input = d_state * (1 - update_gate) * (1 - candidate * candidate)
        d_from_hidden = d_from_input * reset_gate
        d_reset = d_from_input * from_hidden * reset_gate * (1 - reset_gate)
        d_update = d_state * (get_lanes(state, j) - candidate) * update_gate * (1 - update_gate)
        set_lanes(d_hidden, j, d_state * update_gate)
        set_gates(d_gates, hidden, j, (d_reset, d_update, d_from_input, d_from_hidden))


@inline
def _adam_step(layer: Array, row: int, step_size: float32, penalty: float32) -> None:
    """Move one row of a layer's weights, and clear its gradient."""
    weight = layer[WEIGHT, row]
    gradient_sum = layer[GRADIENT, row]
    momentum = layer[MOMENTUM, row]
    mean_square = layer[MEAN_SQUARE, row]
    trainable = layer[TRAINABLE, row]
    for k in range(len(weight)):
        gradient = (gradient_sum[k] / float32(BATCH_SIZE) + penalty * weight[k]) * trainable[k]
        if abs(gradient) <= LEAST_GRADIENT:
            gradient = LEAST_GRADIENT * trainable[k]
        momentum[k] += float32(1 - BETA_1) * (gradient - momentum[k])
        mean_square[k] += float32(1 - BETA_2) * (gradient * gradient - mean_square[k])
        weight[k] -= step_size * momentum[k] / (math.sqrt(mean_square[k]) + EPSILON)
        gradient_sum[k] = 0

"""The paper's theta = {phi, psi, pi}: how types change over time."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat

from tarsbench.core.model import ModelParams
from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper
from tarsbench.models.compiled.linalg import pad
from tarsbench.models.nhm.network import Network, Trace, forward, new_network, set_input

# The rows of `Dynamics.ends`: the distribution before a timeline's first point, and after its last.
PI, UNIFORM = range(2)
TAU = 1  # how far beyond a timeline those lie, in time units
# The directions of a `transition`. They are NumPy's, as Numba would compile it again for each plain bool.
FORWARDS = np.False_
BACKWARDS = np.True_


class DynamicsParams(ModelParams):
    """The parameters of theta, which `NHM` and `SequenceModel` share."""

    order: int = Field(3, ge=1, le=64, description="L: how many earlier states a transition reads")
    cell: Literal["lstm", "gru"] = Field("lstm", description="The recurrent cell")
    hidden: int = Field(16, gt=0, multiple_of=16, description="Hidden units of each network")
    head: Literal["gated", "literal"] = Field("gated", description="literal is the paper's plain softmax")
    target: Literal["own", "gamma"] = Field("own", description="What the networks learn; the paper has gamma")
    pi: Literal["uniform", "learned"] = Field(
        "uniform", description="The distribution before the first state"
    )
    learning_rate: NonNegativeFloat = Field(0.003, description="Adam's rate; 0 leaves the networks untrained")
    max_rate: PositiveFloat = Field(0.01, description="Caps that rate: larger steps make training chaotic")
    regularization: NonNegativeFloat = Field(1e-4, description="L2 penalty on the networks' weights")


@record(
    "Dynamics",
    phi="forward_net",
    psi="backward_net",
    minutes_per_unit="minutes",
    learning_rate="rate",
    regularization="penalty",
)
class Dynamics(NamedTuple):
    """The paper's theta, with how it is trained."""

    phi: Network  # reads earlier points
    psi: Network  # reads later points
    ends: Array  # (2, types+): pi, and the uniform distribution
    gap_scale: float  # a time gap enters a network as gap_scale * log(1 + its minutes)
    minutes_per_unit: float
    learning_rate: float
    regularization: float
    own_target: bool  # phi learns alpha' and psi learns beta', where the paper has gamma for both
    learns_pi: bool


def new_dynamics(
    rng: np.random.Generator,
    params: DynamicsParams,
    types: int,
    gap_scale: float = 0.0,
    minutes_per_unit: float = 1.0,
) -> Dynamics:
    """Untrained networks, and a uniform pi. By default the networks see no time gaps."""
    gru = params.cell == "gru"
    gated = params.head == "gated"
    return Dynamics(
        phi=new_network(rng, types, params.order, params.hidden, gru, gated),
        psi=new_network(rng, types, params.order, params.hidden, gru, gated),
        ends=pad(np.full((2, types), 1 / types)),
        gap_scale=gap_scale,
        minutes_per_unit=minutes_per_unit,
        learning_rate=float(min(params.learning_rate, params.max_rate)),
        regularization=float(params.regularization),
        own_target=params.target == "own",
        learns_pi=params.pi == "learned",
    )


@helper
def transition(
    out: Array,
    dynamics: Dynamics,
    trace: Trace,
    states: Array,
    times: Array,
    nearest: int,
    time: float,
    backwards: np.bool_,
) -> None:
    """Set `out` to the distribution at `time`: phi of L earlier points (eq. 21), or psi of L later ones.

    Args:
        out: (types+,)
        dynamics: The networks.
        trace: Keeps the activations, for training.
        states: (points, types+): the distribution at each point.
        times: (points,)
        nearest: The point nearest to `time` that is read. It may lie beyond the ends, as may the others.
        time: In time units.
        backwards: `FORWARDS` for phi, which reads up to `nearest`; `BACKWARDS` for psi, which reads from it.
    """
    net = dynamics.psi if backwards else dynamics.phi
    order = len(trace.gates)
    for distance in range(order):
        point = nearest + distance if backwards else nearest - distance
        if 0 <= point < len(times):
            state = states[point]
            gap = abs(time - times[point])
        else:
            state = dynamics.ends[UNIFORM if backwards else PI]
            end = len(times) - 1 if backwards else 0
            gap = TAU + (abs(time - times[end]) if len(times) else 0)
        gap_input = dynamics.gap_scale * math.log(np.float32(1 + gap * dynamics.minutes_per_unit))
        set_input(net, trace, order - 1 - distance, state, gap_input)
    forward(out, net, trace)

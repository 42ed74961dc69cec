"""What the PyTorch models share. They train on any device, and predict on the CPU."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import torch
from numpy import ndarray as Array
from pydantic import Field, PositiveInt
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from tarsbench.core.errors import Diverged
from tarsbench.core.model import ModelParams
from tarsbench.core.traits import VALIDATION_FRACTION
from tarsbench.models.devices import hardware_name
from tarsbench.models.working_scale import ScaledModel

EMBEDDING_SCALE = 0.1  # of an embedding's first weights, so that predictions start near the mean
MIN_GAIN = 1e-4  # the share by which the validation loss must fall to count as a gain
SEED_LIMIT = 2**62  # within what both NumPy draws and PyTorch takes
AVERAGED_SHARE = 0.25  # of the steps so far: the most that an average spans, so it forgets the random start
CUBLAS_WORKSPACE = ":4096:8"  # the setting under which cuBLAS repeats its results


class NetworkParams(ModelParams):
    """The parameters of every PyTorch model."""

    epochs: PositiveInt = Field(40, description="The most passes over the ratings")
    patience: PositiveInt = Field(2, description="Stop after this many epochs with no gain on validation")
    validation: float = Field(
        VALIDATION_FRACTION, ge=0, lt=1, description="Fraction of the ratings held out for early stopping"
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where to train; auto is CUDA if it works"
    )


class NetworkModel(ScaledModel):
    """Base of the PyTorch models. They store their weights as NumPy arrays."""

    @property
    def validation_fraction(self) -> float:
        return self.params.validation

    def hardware(self) -> str:
        """What `fit` will train on, which affects its rounding: "cpu", or the names of the GPUs."""
        return hardware_name(self.params.device)


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Make one seed give one result. CUDA adds gradients in any order unless told otherwise."""
    if device.type == "cpu" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", CUBLAS_WORKSPACE)
    # The strict mode would fail in older releases of PyTorch if the caller has already used cuBLAS.
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with sdpa_kernel(SDPBackend.MATH):  # the fused kernels of attention obey only the strict mode
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def torch_generator(rng: np.random.Generator) -> torch.Generator:
    """A generator for the CPU, seeded from `rng`. PyTorch's global one is shared by all threads."""
    return torch.Generator().manual_seed(int(rng.integers(SEED_LIMIT)))


class SeededWeights(TorchFunctionMode):
    """Layers built in this context draw their first weights from `rng`, though they take no generator."""

    DRAWS = (torch.randn, torch.nn.init.normal_, torch.nn.init.uniform_, torch.nn.init.kaiming_uniform_)

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.generator = torch_generator(rng)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in self.DRAWS:
            kwargs = kwargs | {"generator": self.generator}
        return function(*args, **kwargs)


def hold_out(count: int, share: float, rng: np.random.Generator) -> Array:
    """A mask of shape (count,) that marks a random `share` of the ratings for validation."""
    return rng.permutation(count) < int(count * share)


def weights_of(network: torch.nn.Module) -> dict[str, Array]:
    """A copy of the network's weights, by the names of its layers."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: torch.nn.Module, weights: dict[str, Array]) -> None:
    """Give the network the weights that `weights_of` returned."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


class MovingAverage:
    """Keeps the weights of `average` at their mean over the last `epochs` of the training of `network`."""

    def __init__(self, network: torch.nn.Module, average: torch.nn.Module, epochs: float) -> None:
        self.current: list[torch.Tensor] = [weights.detach() for weights in network.parameters()]
        self.averaged: list[torch.Tensor] = list(average.parameters())
        self.buffers = list(zip(network.buffers(), average.buffers(), strict=True))
        self.epochs = epochs
        self.steps = 0

    def update(self, steps_per_epoch: int) -> None:
        """Take in the weights after one more step."""
        self.steps += 1
        span = min(self.steps * AVERAGED_SHARE, self.epochs * steps_per_epoch)
        torch._foreach_lerp_(self.averaged, self.current, 1 / max(span, 1))  # on a GPU, one kernel for all
        for current, averaged in self.buffers:  # such as a batch norm's statistics, read in evaluation mode
            averaged.copy_(current)


class EarlyStopping:
    """Keeps the weights that did best on validation, or the last where nothing is held out."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.best_loss = math.inf
        self.best_weights: dict[str, Array] = {}
        self.epochs_without_gain = 0

    def should_stop(self, network: torch.nn.Module, errors: torch.Tensor) -> bool:
        """Note an epoch's validation `errors`, and say whether patience has run out."""
        return self.should_stop_on_losses(network, errors.square())

    def should_stop_on_losses(self, network: torch.nn.Module, losses: torch.Tensor) -> bool:
        """The same for any `losses`: one for each validation event, and none below 0."""
        if not len(losses):
            self.best_weights = weights_of(network)
            return False
        loss = float(losses.mean())
        if not math.isfinite(loss):
            raise Diverged
        if loss < self.best_loss * (1 - MIN_GAIN):
            self.epochs_without_gain = 0
        else:
            self.epochs_without_gain += 1
        if loss <= self.best_loss:
            self.best_loss = loss
            self.best_weights = weights_of(network)
        return self.epochs_without_gain >= self.patience

"""Small dense algebra for kernels, on float32 rows that are padded to a multiple of `LANES`.

A matrix is padded only along its rows, so `len(matrix)` is its true size. Results go into the first argument.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline
from tarsbench.models.compiled.lanes import (
    CACHE_LINE_BYTES,
    FLOAT_BYTES,
    LANES,
    broadcast,
    get_lanes,
    padded_length,
    set_lanes,
    sum_lanes,
)

_padded_length = inline(padded_length)


def padded_zeros(*shape: int) -> Array:
    """A float32 array of zeros whose last axis is padded, and which starts on a cache line."""
    shape = (*shape[:-1], padded_length(shape[-1]))
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE_BYTES // FLOAT_BYTES, np.float32)
    bytes_to_next_line = -memory.ctypes.data % CACHE_LINE_BYTES
    start = bytes_to_next_line // FLOAT_BYTES
    return memory[start : start + size].reshape(shape)


def pad(values: Array) -> Array:
    """A float32 copy of `values` whose last axis is padded with zeros."""
    rows = padded_zeros(*values.shape)
    rows[..., : values.shape[-1]] = values
    return rows


def unrolled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `inline`, for loops up to a first argument that is often `LANES`. That case has its own code."""
    body = inline(function)

    @inline
    def either(length: int, *arguments: Any) -> Any:
        return body(LANES, *arguments) if length == LANES else body(length, *arguments)

    return either


@inline
def get_row(matrix: Array, width: int, k: int, j: int) -> Any:
    """``get_lanes(matrix[k], j)``, in a matrix of `width` columns. Once unrolled, the place is a constant."""
    return get_lanes(matrix[0], k * _padded_length(width) + j)


@inline
def set_row(matrix: Array, width: int, k: int, j: int, value: Any) -> None:
    """``set_lanes(matrix[k], j, value)``, in the same way."""
    set_lanes(matrix[0], k * _padded_length(width) + j, value)


@inline
def lane_starts(row: Array) -> range:
    """The index at which each whole group of lanes in `row` starts."""
    return range(0, len(row) - LANES + 1, LANES)


@inline
def fill(out: Array, value: float) -> None:
    """out[:] = value"""
    for j in lane_starts(out):
        set_lanes(out, j, value)


@inline
def assign(out: Array, x: Array) -> None:
    """out[:] = x"""
    for j in lane_starts(out):
        set_lanes(out, j, get_lanes(x, j))


@inline
def set_scaled(out: Array, scale: float, x: Array) -> None:
    """out[:] = scale * x"""
    for j in lane_starts(out):
        set_lanes(out, j, scale * get_lanes(x, j))


@inline
def add_scaled(out: Array, scale: float, x: Array) -> None:
    """out += scale * x"""
    for j in lane_starts(out):
        set_lanes(out, j, get_lanes(out, j) + scale * get_lanes(x, j))


@inline
def dot(x: Array, y: Array) -> float:
    """x @ y[: len(x)]"""
    result = broadcast(0)
    for j in lane_starts(x):
        result += get_lanes(x, j) * get_lanes(y, j)
    return sum_lanes(result)


@inline
def vecmat(out: Array, x: Array, matrix: Array) -> None:
    """out[:] = x[: len(matrix)] @ matrix"""
    for j in lane_starts(out):
        result = broadcast(0)
        for k in range(len(matrix)):
            result += x[k] * get_lanes(matrix[k], j)
        set_lanes(out, j, result)


@inline
def add_outer(matrix: Array, scale: float, x: Array, y: Array) -> None:
    """matrix += scale * outer(x[: len(matrix)], y)"""
    for j in lane_starts(y):
        scaled = scale * get_lanes(y, j)
        for k in range(len(matrix)):
            set_lanes(matrix[k], j, get_lanes(matrix[k], j) + x[k] * scaled)


@inline
def trace_of_product(a: Array, b: Array) -> float:
    """trace(a @ b), for symmetric matrices."""
    result = broadcast(0)
    for k in range(len(a)):
        for j in lane_starts(a[k]):
            result += get_lanes(a[k], j) * get_lanes(b[k], j)
    return sum_lanes(result)

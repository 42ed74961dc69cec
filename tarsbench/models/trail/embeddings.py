"""Vectors whose product predicts the next item, learned by a sampled softmax."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.linalg import add_scaled, dot, fill, padded_zeros
from tarsbench.models.trail.arithmetic import random_below, to_softmax, uniform
from tarsbench.models.trail.request import SPEEDS, Recent, Request

CANDIDATES = 32  # the true item, and then the negatives
POOL = 1 << 14  # half of the negatives are drawn from so many of the latest events, and half from all items
START_SIZE = 0.1
RATE = 0.15
BIAS_RATE = 0.1  # as a share of the vector's
FAINT = 0.02  # a smaller weight is not worth its time,
SMALL_ERROR = 0.003  # nor is a smaller error

# Each vector's steps shrink with the root of its squared gradients. Their sum fades, so it never stops.
INPUT, OUTPUT = range(2)
START_SQUARES = (0.01, 0.1)
SQUARES_KEPT = (0.99995, 0.9995)


@record("TrailEmbeddings")
class Embeddings(NamedTuple):
    inputs: Array  # (items, SPEEDS, size): an item in a history
    outputs: Array  # (items, size): an item as the next one
    bias: Array  # (items,)
    squares: Array  # (items, 2)
    in_pool: Array  # (items,): how often each stands in `pool`
    pool: Array  # (POOL,)


class EmbeddingWork(NamedTuple):
    vector: Array  # of the history
    gradient: Array  # for that vector
    candidates: Array
    shares: Array  # of the softmax


def empty_embeddings(size: int) -> Embeddings:
    return Embeddings(
        inputs=padded_zeros(0, SPEEDS, size),
        outputs=padded_zeros(0, size),
        bias=np.zeros(0, np.float32),
        squares=np.zeros((0, 2), np.float32),
        in_pool=np.zeros(0, np.int32),
        pool=np.zeros(POOL, np.uint32),
    )


def embedding_work(embeddings: Embeddings) -> EmbeddingWork:
    vector, gradient = padded_zeros(2, embeddings.outputs.shape[1])
    return EmbeddingWork(vector, gradient, np.zeros(CANDIDATES, np.uint32), padded_zeros(CANDIDATES))


@inline
def start_embedding(embeddings: Embeddings, item: int, chance: Array) -> None:
    for speed in range(SPEEDS):
        for k in range(embeddings.outputs.shape[1]):
            embeddings.inputs[item, speed, k] = START_SIZE * (2 * uniform(chance) - 1)
    for side in (INPUT, OUTPUT):
        embeddings.squares[item, side] = START_SQUARES[side]


@helper
def embed(out: Array, embeddings: Embeddings, recent: Recent) -> None:
    """The vector of a history. For each speed it sums the items' vectors, with weights of length 1."""
    fill(out, 0)
    for speed in range(SPEEDS):
        norm = _norm(recent, speed)
        for k, item in enumerate(recent.item):
            weight = recent.weights[speed, k] / norm
            if weight > FAINT:
                add_scaled(out, weight, embeddings.inputs[item, speed])


@helper
def learn_embeddings(
    embeddings: Embeddings, work: EmbeddingWork, request: Request, item: int, learned: int, chance: Array
) -> None:
    """Take one step towards `item` as the answer to `request`. `learned` events came before it."""
    slot = learned % POOL
    if learned >= POOL:
        embeddings.in_pool[embeddings.pool[slot]] -= 1
    embeddings.pool[slot] = item
    embeddings.in_pool[item] += 1
    pooled = min(learned + 1, POOL)

    work.candidates[0] = item
    for n in range(1, CANDIDATES):
        if n % 2:
            work.candidates[n] = random_below(chance, request.n_items)
        else:
            work.candidates[n] = embeddings.pool[random_below(chance, pooled)]

    embed(work.vector, embeddings, request.recent)
    for n, candidate in enumerate(work.candidates):
        chance_of_draw = 1 / request.n_items + embeddings.in_pool[candidate] / pooled
        work.shares[n] = embedding_score(embeddings, work.vector, candidate) - math.log(chance_of_draw)
    to_softmax(work.shares)
    _step_outputs(embeddings, work)
    _step_inputs(embeddings, work.gradient, request.recent)


@inline
def embedding_score(embeddings: Embeddings, vector: Array, item: int) -> float:
    return dot(vector, embeddings.outputs[item]) + embeddings.bias[item]


@inline
def _step_outputs(embeddings: Embeddings, work: EmbeddingWork) -> None:
    fill(work.gradient, 0)
    mean_square = dot(work.vector, work.vector) / len(work.vector) + 0.01  # the bias has a gradient too
    for n, item in enumerate(work.candidates):
        error = (n == 0) - work.shares[n]
        if abs(error) > SMALL_ERROR:
            add_scaled(work.gradient, error, embeddings.outputs[item])
            step = error * _rate(embeddings, item, OUTPUT, error * error * mean_square)
            add_scaled(embeddings.outputs[item], step, work.vector)
            embeddings.bias[item] += BIAS_RATE * step


@inline
def _step_inputs(embeddings: Embeddings, gradient: Array, recent: Recent) -> None:
    mean_square = dot(gradient, gradient) / len(gradient)
    for speed in range(SPEEDS):
        norm = _norm(recent, speed)
        for k, item in enumerate(recent.item):
            weight = recent.weights[speed, k] / norm
            if weight > FAINT:
                step = weight * _rate(embeddings, item, INPUT, weight * weight * mean_square)
                add_scaled(embeddings.inputs[item, speed], step, gradient)


@inline
def _rate(embeddings: Embeddings, item: int, side: int, square: float) -> float:
    squares = embeddings.squares[item, side] * SQUARES_KEPT[side] + square
    embeddings.squares[item, side] = max(squares, START_SQUARES[side])
    return RATE / math.sqrt(embeddings.squares[item, side])


@inline
def _norm(recent: Recent, speed: int) -> float:
    total = 0.0
    for k in range(len(recent.item)):
        total += recent.weights[speed, k] ** 2
    return math.sqrt(total)

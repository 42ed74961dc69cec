"""Products that change a tile of a float32 matrix in place, and free the GIL.

`scipy.linalg.blas` would copy the tile and hold the GIL, and NumPy cannot add a product to an array. So these
call the BLAS that SciPy exports for compiled code. It reads by columns, and so sees our arrays transposed.
A tile is a slice of a matrix, or the transpose of one.
"""

import ctypes
from typing import Any

from numba.extending import get_cython_function_address
from numpy import ndarray as Array
from scipy.linalg import cython_blas


def subtract_product(out: Array, a: Array, b: Array) -> None:
    """``out -= a @ b.T``, where `out` is not transposed."""
    rows, columns = out.shape
    orders = b"T" if _is_by_rows(b) else b"N", b"N" if _is_by_rows(a) else b"T"
    _call("sgemm", *orders, columns, rows, a.shape[1], -1.0, *_tile(b), *_tile(a), 1.0, *_tile(out))


def subtract_square(out: Array, a: Array) -> None:
    """``out -= a @ a.T`` in the lower triangle of `out`, which is not transposed."""
    _call("ssyrk", b"U", b"T" if _is_by_rows(a) else b"N", *a.shape, -1.0, *_tile(a), 1.0, *_tile(out))


def multiply_by_triangle(out: Array, lower: Array, transposed: bool) -> None:
    """``out @= lower``, or ``out @= lower.T``. `lower` is triangular, and in Fortran's order."""
    side, shape = (b"L", out.T.shape) if _is_by_rows(out) else (b"R", out.shape)
    order = b"N" if transposed == _is_by_rows(out) else b"T"
    _call("strmm", side, b"L", order, b"N", *shape, 1.0, *_tile(lower), *_tile(out))


def _is_by_rows(tile: Array) -> bool:
    return tile.strides[0] >= tile.strides[1]


def _tile(tile: Array) -> tuple[ctypes.c_void_p, int]:
    """Where it starts, and how many numbers apart its rows or columns are."""
    return ctypes.c_void_p(tile.ctypes.data), max(tile.strides) // tile.itemsize


def _call(name: str, *arguments: Any) -> None:
    routine = ctypes.CFUNCTYPE(None)(get_cython_function_address(cython_blas.__name__, name))
    routine(*map(_pointer, arguments))


def _pointer(argument: Any) -> Any:
    """Fortran takes even numbers by their address."""
    if isinstance(argument, int):
        return ctypes.byref(ctypes.c_int(argument))
    if isinstance(argument, float):
        return ctypes.byref(ctypes.c_float(argument))
    return argument

"""A setting for the processes that tarsbench starts itself. A caller's process is left alone."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_garbage_seldom() -> None:
    """Importing PyTorch or Numba makes millions of objects. Searching them for cycles would take a second."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)

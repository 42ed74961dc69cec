"""Let one process at a time write a folder or a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)
ANYONES = 0o666  # the lock's file is empty, and the next writer may be another user


@contextmanager
def only_writer(path: Path, lock_file: Path) -> Iterator[None]:
    """Wait for others who write `path`. The system frees the lock if its holder is killed."""
    # A soft lock outlives a killed holder, and another host cannot tell that it is stale.
    lock = FileLock(lock_file, mode=ANYONES, fallback_to_soft=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.warning("Another command is writing to %s; waiting for it.", path)
        lock.acquire()
    except OSError:
        log.warning("%s cannot be locked, so let no second command write to it.", path)
    try:
        yield
    finally:
        lock.release()

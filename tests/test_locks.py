"""A killed writer never blocks the next one."""

import errno
from pathlib import Path
from unittest import mock

from support import write

from tarsbench.core.locks import only_writer


def test_only_writer_ignores_a_stale_lock_file_where_flock_is_not_implemented(monkeypatch, caplog):
    monkeypatch.setattr("fcntl.flock", mock.Mock(side_effect=OSError(errno.ENOSYS, "Not implemented")))
    monkeypatch.setattr("time.sleep", mock.Mock(side_effect=AssertionError("waiting for a stale lock")))
    with only_writer(Path("run"), write(".lock", "12345\nanother-host\n")):
        assert caplog.messages == ["run cannot be locked, so let no second command write to it."]

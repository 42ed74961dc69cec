"""The output folder. Only files that a run wrote are replaced, and results that it lacks are set aside."""

import hashlib
import itertools
import json
import logging
import re
import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from tarsbench.core.errors import ConfigError
from tarsbench.core.files import PARTIAL, atomic, write_text
from tarsbench.core.locks import only_writer
from tarsbench.experiment.long_tables import LONG_TABLES, LongTables
from tarsbench.report.files import FILES, result_files
from tarsbench.report.results import Results
from tarsbench.report.run_folder import RECORD, read_json, read_record
from tarsbench.report.spreadsheet import write_csv
from tarsbench.report.stored import STORED, save_results

log = logging.getLogger(__name__)
FORMAT = 1
RESULT_FILES = ["results.csv", "tuning.csv"]  # the others follow from these
# A row counts as made again even if it differs in these columns.
PASSING_COLUMNS = {"seconds", "tuning_seconds", "note", "winner"}


class OutputFolder:
    """Files are staged in `cells/`, and listed in a journal there while they move, in case of a kill."""

    def __init__(self, path: Path, inputs: list[Path], predictions: bool = False) -> None:
        self.path = path
        self.cells = path / "cells"
        self.staged = self.cells / "staged"
        self.journal = self.cells / "written.json"
        if path.exists() and not path.is_dir():
            raise ConfigError(f"--out {path} is a file, and must be a folder")
        # Once asked for, the long tables are kept up to date.
        self.wants_long_tables = predictions or not self._own_files().keys().isdisjoint(LONG_TABLES)
        names = [*FILES, STORED, RECORD, *(LONG_TABLES if self.wants_long_tables else [])]
        outputs = {(path / name).resolve() for name in names}
        if clashes := [file for file in inputs if file.resolve() in outputs]:
            raise ConfigError(f"the results would replace the input {clashes[0]}; choose another --out")
        self._refuse_foreign(names)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.cells.mkdir(parents=True, exist_ok=True)
        with only_writer(self.path, self.cells / ".lock"):
            for leftover in self.cells.rglob(f".{'[0-9a-f]' * 32}{PARTIAL}"):  # of a killed run
                leftover.unlink()
            yield

    def write(self, results: Results, long_tables: LongTables) -> None:
        checksums = self._stage(results, long_tables)
        self._refuse_foreign(checksums)
        old = self._own_files()
        for name in old:  # before any is deleted, fail on a file that is open in another program on Windows
            (self.path / name).rename(self.path / name)
        if reason := self._what_would_be_lost(old, checksums):
            log.warning("%s, so the earlier outputs are now in %s.", reason, self._set_aside(old))
        for name in old.keys() - {RECORD}:
            (self.path / name).unlink()
        write_text(self.journal, json.dumps(checksums))
        for name in checksums:
            (self.path / name).parent.mkdir(exist_ok=True)
            shutil.move(self.staged / name, self.path / name)
        shutil.rmtree(self.staged)
        self.journal.unlink()

    def _stage(self, results: Results, long_tables: LongTables) -> dict[str, str]:
        """Write every file, and return their checksums, with run.json last."""
        save_results(self.staged / STORED, results)
        names = [STORED]
        for name, content in result_files(results):
            with atomic(self.staged / name) as file:
                file.write(content)
            names.append(name)
        if self.wants_long_tables:
            for name, parts in long_tables.items():
                with atomic(self.staged / name) as file:
                    write_csv(file, LONG_TABLES[name], parts)
                names.append(name)
        checksums = {name: _checksum(self.staged / name) for name in names}
        record = {"format": FORMAT, **results.description, "protocols": results.splits}
        record |= {"files": names, "checksums": checksums}
        write_text(self.staged / RECORD, json.dumps(record, indent=2, default=str, ensure_ascii=False) + "\n")
        return checksums | {RECORD: _checksum(self.staged / RECORD)}

    def _own_files(self) -> dict[str, bool]:
        """The files here that a run wrote, and whether each is known to be as the run left it."""
        record = read_record(self.path)
        listed = [RECORD, *record["files"]] if record else []
        recorded = record.get("checksums", {})
        unfinished = read_json(self.journal) or {}
        own = {}
        for name in [*listed, *unfinished]:
            if _is_output(name) and (self.path / name).is_file():
                checksum = _checksum(self.path / name)
                is_intact = checksum in (recorded.get(name), unfinished.get(name))
                if is_intact or name in listed:
                    own[name] = is_intact or name == RECORD
        return own

    def _refuse_foreign(self, names: Iterable[str]) -> None:
        present = [name for name in names if (self.path / name).exists()]
        own = self._own_files()
        if foreign := [self.path / name for name in present if name not in own]:
            raise ConfigError(
                f"{foreign[0]} was not written by a run, and would be replaced; choose another --out"
            )

    def _what_would_be_lost(self, old: dict[str, bool], new: Container[str]) -> str | None:
        for name in RESULT_FILES:
            if old.get(name) and not _is_made_again(self.path / name, self.staged / name):
                return f"{self.path / name} held results that this run does not make again"
        if gone := [name for name in LONG_TABLES if name in old and name not in new]:
            return f"{self.path / gone[0]} is not made again"
        if edited := [name for name, is_intact in old.items() if not is_intact]:
            if "checksums" not in read_record(self.path):
                return f"{self.path} was written by tarsbench 0.1.0, which recorded no checksums"
            return f"{self.path / edited[0]} may have been edited"
        return None

    def _set_aside(self, names: Iterable[str]) -> Path:
        """Copy the files into a new folder, which appears only once it is whole."""
        copy = self.staged / "earlier"
        shutil.rmtree(copy, ignore_errors=True)
        for name in names:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, copy / name)
        folders = (self.path / "earlier" / str(number) for number in itertools.count(1))
        folder = next(folder for folder in folders if not folder.exists())
        folder.parent.mkdir(exist_ok=True)
        return Path(shutil.move(copy, folder))


def _is_output(name: str) -> bool:
    return name in (*FILES, STORED, RECORD, *LONG_TABLES) or bool(
        re.fullmatch(r"figures/[\w-]+\.pdf", str(name))
    )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_made_again(old_file: Path, new_file: Path) -> bool:
    """Whether each finished row of the old file stands in the new one, which may have more columns."""
    old, new = (pd.read_csv(file, dtype=str, keep_default_na=False) for file in (old_file, new_file))
    columns = [column for column in old if column not in PASSING_COLUMNS]
    old_rows = old.loc[old["status"] == "ok", columns].itertuples(index=False, name=None)
    new_rows = new.reindex(columns=columns, fill_value="").itertuples(index=False, name=None)
    return set(old_rows) <= set(new_rows)

"""What calamine does not tell of a zipped workbook: its unpacked size, and its formats of numbers."""

import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from tarsbench.core.files import check_unpacked, unpack_limit

SHARED_TEXTS = "xl/sharedStrings.xml"
STYLES = "xl/styles.xml"
SHEETS = "xl/worksheets/"
_SHARED_TEXT_CELL = re.compile(rb't="s"[^>]*>\s*<v>(\d+)')
_SHORTEST_CELL = len('<c t="s"><v>0</v></c>')


def check_size(path: Path, archive: ZipFile) -> None:
    """Refuse a workbook past the limit. A text is stored once, and is unpacked for each cell that has it."""
    size = sum(member.file_size for member in archive.infolist())
    check_unpacked(path, size)
    if SHARED_TEXTS not in archive.namelist():
        return
    _, *texts = archive.read(SHARED_TEXTS).split(b"<si>")
    lengths = np.array([len(text) for text in texts], np.int64)
    at_worst = int(lengths.max(initial=0)) * size // _SHORTEST_CELL
    if at_worst > unpack_limit(path):  # counting takes a while
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith(SHEETS))
        used = [int(index) for sheet in sheets for index in _SHARED_TEXT_CELL.findall(sheet)]
        check_unpacked(path, int(lengths.take(used, mode="clip").sum()))


def pads_numbers(archive: ZipFile) -> bool:
    """Whether the workbook has a format that shows the number 7 as 007."""
    return STYLES in archive.namelist() and re.search(rb'formatCode="00+"', archive.read(STYLES)) is not None

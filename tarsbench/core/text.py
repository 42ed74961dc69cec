"""Turn a user's bytes into text."""

from pathlib import Path

from tarsbench.core.errors import DataError

# Tried in this order where no byte order mark names the encoding. Guessing among all legacy code pages
# changes ids in short files, so any other must be stated.
UTF_8 = "utf-8"
WINDOWS_1252 = "cp1252"


def to_utf8(
    path: Path, content: bytes, encoding: str | None = None, legacy: str | None = None
) -> tuple[bytes, str]:
    """The content as UTF-8 with no byte order mark, and the encoding that it had.

    `encoding` is the one that the user stated, if any. `legacy` takes the place of Windows-1252.
    """
    if encoding:
        return _from_stated(path, content, encoding)
    if content.isascii():  # UTF-8 already, so most files need neither a copy nor this slow import
        return content, UTF_8
    from bs4 import UnicodeDammit

    tried = [UTF_8, legacy or WINDOWS_1252]
    decoded = UnicodeDammit(content, user_encodings=tried)
    found = str(decoded.original_encoding)
    is_guess = found not in (*tried, decoded.detector.sniffed_encoding)
    if is_guess or decoded.contains_replacement_characters:
        raise DataError(f"{path}: is not UTF-8, UTF-16 or Windows-1252 text; set `encoding`")
    return str(decoded.unicode_markup).encode(), found


def line_at(content: bytes, offset: int) -> int:
    """The number of the line, from 1, that holds the byte at `offset`."""
    return content.count(b"\n", 0, offset) + 1


def _from_stated(path: Path, content: bytes, encoding: str) -> tuple[bytes, str]:
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except UnicodeError as error:
        line = line_at(content, getattr(error, "start", 0))
        raise DataError(f"{path}, line {line}: is not {encoding} text; mend it, or set `encoding`") from None

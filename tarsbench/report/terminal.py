"""Text that is safe to print."""

import unicodedata
from collections.abc import Sequence


def one_line(text: str) -> str:
    """No line break, and no control character for a terminal to obey."""
    return "".join(
        " " if unicodedata.category(character) in ("Cc", "Zl", "Zp") else character for character in text
    )


def aligned(rows: Sequence[Sequence[str]]) -> str:
    rows = [[one_line(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

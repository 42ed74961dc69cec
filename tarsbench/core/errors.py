"""Failures that a user can act on. They are shown as a message, never as a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# All control characters but the tab and the line feed, and those that turn the direction of text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TORCH_FOLDERS = {"_modules", "_parameters", "_buffers"}  # where a network keeps what looks like attributes
CLOSE = 0.75  # the share of their letters that two spellings of one name have in common
SHORTEST_GUESS = 3  # letters


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would obey, since messages quote users' files.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return _CONTROLS.sub(lambda match: ascii(match[0]).strip("'"), text)


class TarsbenchError(Exception):
    """Base of all expected failures."""

    def __str__(self) -> str:
        return printable(super().__str__())


class ConfigError(TarsbenchError):
    """A config, flag or parameter is wrong."""


class DataError(TarsbenchError):
    """A file cannot be read as what it should be."""


class NoRows(DataError):
    """A file is in order, but has no rows."""


class DataUnavailable(DataError):
    """A named dataset is not on this machine and cannot be fetched."""


class ModelError(TarsbenchError):
    """A model cannot do its job on these ratings."""


class Diverged(ModelError):
    """A model's numbers stopped being finite."""

    def __init__(self, message: str = "the model diverged; try a smaller learning rate") -> None:
        super().__init__(message)


class Unsavable(ModelError):
    """A value cannot be part of a saved model. The message names the attribute that holds it."""

    def __init__(self, value: object, rule: str) -> None:
        super().__init__(type(value).__name__, rule)
        self.path: list[str] = []

    def found_under(self, key: object) -> None:
        """Called with each key on the way to the value, the innermost first."""
        if isinstance(key, str) and key not in _TORCH_FOLDERS:
            self.path.insert(0, key)

    def __str__(self) -> str:
        kind, rule = self.args
        what = f"the attribute '{'.'.join(self.path)}', which holds a {kind}" if self.path else f"a {kind}"
        return printable(f"cannot save {what}: {rule}")


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is not one of `valid`. Suggest one that is close, or else list them.

    >>> unknown("model", "nhn", ["nhm", "pmf"])
    "unknown model 'nhn'; did you mean 'nhm'?"
    >>> unknown("key", "items", ["units", "seed"])
    "unknown key 'items'; valid: units, seed"
    """
    names = list(valid)
    return suggesting(kind, name, names, closest(str(name), names))


def suggesting(kind: str, name: object, valid: Iterable[str], nearest: str | None) -> str:
    """The message of `unknown`, for a caller that finds the nearest name in its own way."""
    hint = f"did you mean '{nearest}'?" if nearest else f"valid: {', '.join(valid) or 'none'}"
    return f"unknown {kind} '{name}'; {hint}"


def closest(name: str, valid: Iterable[str]) -> str | None:
    """The one of `valid` that `name` looks like a misspelling of, or the only one that it is the start of."""
    typed = name.lower()
    spellings = {known.lower(): known for known in valid}
    matches = get_close_matches(typed, spellings, n=1, cutoff=CLOSE)
    if not matches and len(typed) >= SHORTEST_GUESS:
        # In a short name, one wrong letter is a large share.
        matches = [known for known in spellings if known.startswith(typed) or _one_letter_off(typed, known)]
    return spellings[matches[0]] if len(matches) == 1 else None


def _one_letter_off(typed: str, known: str) -> bool:
    return len(typed) == len(known) and sum(a != b for a, b in zip(typed, known, strict=True)) == 1

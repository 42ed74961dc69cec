"""Text in LaTeX: how it is written, and about how wide it is set."""

import re

from tarsbench.report.terminal import one_line

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "±": r"$\pm$",
}
# The characters past ASCII that pdflatex sets with no package.
_SETTABLE = re.compile("[À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĀ-ăĆ-ďĒ-ėĚ-ĥŁ-ňŌ-ťŨ-űŴ-ž°±§\u2013\u2014\u2018\u2019“”€£]")
_WIDTHS = {".,:;[]il": 0.6, " ()-fjrst": 0.8, "0123456789acegoz†‡": 1.0, "mw%+-±": 1.7, "MW": 2.1}
LOWER_CASE_WIDTH, CAPITAL_WIDTH, CODE_POINT_WIDTH = 1.12, 1.56, 10.0


def escape_latex(text: str) -> str:
    """A character that pdflatex lacks is shown by its code point, unless the engine reads Unicode."""

    def escape(character: str) -> str:
        if character in _LATEX or character.isascii() or _SETTABLE.match(character):
            return _LATEX.get(character, character)
        return rf"\ifdefined\Umathchar{{}}{character}\else{{}}(U+{ord(character):04X})\fi{{}}"

    return re.sub("-(?=-)", "-{}", "".join(map(escape, one_line(text))))


def text_width(text: str) -> float:
    """The width in Computer Modern, in digits, rounded up for letters."""
    return sum(map(_character_width, one_line(text)))


def _character_width(character: str) -> float:
    for characters, width in _WIDTHS.items():
        if character in characters:
            return width
    if not character.isascii() and not _SETTABLE.match(character):
        return CODE_POINT_WIDTH
    return LOWER_CASE_WIDTH if character.islower() else CAPITAL_WIDTH

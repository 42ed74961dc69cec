"""Names for files and for LaTeX's labels."""

import re

LONGEST_NAME = 80


def safe_names(titles: list[str]) -> list[str]:
    """Names that are safe on any file system and in LaTeX, and distinct."""
    names = [re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[-LONGEST_NAME:] for title in titles]
    return [name if names.count(name) == 1 else f"{name}_{k}" for k, name in enumerate(names, 1)]

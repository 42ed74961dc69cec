"""Read a file of predictions, or of lists, that another program made."""

from pathlib import Path

import numpy as np
import pandas as pd

from tarsbench.data.io.columns import best_matches, plain_name
from tarsbench.data.io.formats.detect import read_columns
from tarsbench.data.io.raw import ParseError, RawColumns, Subject
from tarsbench.data.io.times import parse_times
from tarsbench.data.io.values import NUMBER, as_text, most_match, parse_ids, parse_numbers
from tarsbench.data.spec import Reading

# The column of answers, by its usual names. Never `rating`, which in an exported test file is the truth.
ANSWER_NAMES = {"rank": ["rank"], "prediction": ["prediction", "predicted", "est"], "score": ["score"]}
FORM = "the columns user, item and prediction or, for lists, user, item and rank or score"


def read_answers(path: Path) -> tuple[pd.DataFrame, bool]:
    """The file's rows, and whether they are lists.

    The columns are `user`, `item` and `value`, which for lists is higher for a better item. `seed`, `split`
    and, for predictions, `time` are there if the file has them.
    """
    reading = Reading()
    raw = read_columns(path, reading, _AnswerFinder())
    table = pd.DataFrame()
    for role in ("user", "item"):
        index, ids = parse_ids(raw, role, reading)
        table[role] = ids[index]
    if "seed" in raw.columns:
        table["seed"] = parse_numbers(raw, "seed")
    if "split" in raw.columns:
        table["split"] = as_text(raw, "split").dictionary_encode().to_pandas()
    [kind] = ANSWER_NAMES.keys() & raw.columns.keys()
    values = parse_numbers(raw, kind)
    if kind == "prediction" and "time" in raw.columns and most_match(as_text(raw, "time"), "."):
        is_number = most_match(as_text(raw, "time"), NUMBER)
        table["time"] = parse_times(
            raw, Reading(time_unit="s" if is_number else None)
        )  # as `split` writes it
    _refuse_conflicts(raw, table, values, kind)
    table["value"] = -values if kind == "rank" else values
    return table, kind != "prediction"


def _refuse_conflicts(raw: RawColumns, keys: pd.DataFrame, values: np.ndarray, kind: str) -> None:
    differs = keys.duplicated() & ~keys.assign(value=values).duplicated()
    if differs.any():
        row = differs.argmax()
        pair = f"the user '{keys['user'][row]}' and the item '{keys['item'][row]}'"
        columns = "`split` or `time`" if kind == "prediction" else "`split`"
        raise raw.error(row, f"{pair} have a second {kind}; a column {columns} can tell them apart")


class _AnswerFinder:
    """The `ColumnFinder` for such a file, which needs a header."""

    subject: Subject = "event"
    min_fields = 3

    def is_header(self, names: list[str]) -> bool:
        return bool(best_matches("user", names) and best_matches("item", names))

    def choose(self, names: list[str]) -> dict[str, int]:
        plain_names = [plain_name(name) for name in names]
        found = {role: best_matches(role, names) for role in ("user", "item", "time")}
        found |= {role: best_matches(role, names, role) for role in ("seed", "split")}
        for kind, usual in ANSWER_NAMES.items():
            answers = [position for position, name in enumerate(plain_names) if name in usual]
            if len(answers) == len(found["user"]) == len(found["item"]) == 1:
                chosen = {role: positions[0] for role, positions in found.items() if positions}
                return dict(sorted((chosen | {kind: answers[0]}).items(), key=lambda choice: choice[1]))
        raise ParseError(f"as a model, a file needs a header with {FORM}")

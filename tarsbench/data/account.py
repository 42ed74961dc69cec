"""Put into words what was assumed or dropped while a dataset was read."""

from collections.abc import Collection, Iterator

from tarsbench.core.interactions import Queries
from tarsbench.core.text import UTF_8, WINDOWS_1252
from tarsbench.data.io.attributes import AttributeFile
from tarsbench.data.io.columns import TIME_OF_DAY, best_matches, plain_name, quoted_names
from tarsbench.data.io.dates import FIRST_SHORT_YEAR
from tarsbench.data.io.raw import Facts, RawRatings, lacks_header
from tarsbench.data.spec import DatasetSpec, Reading

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# Each fact that counts dropped rows, and what those rows are.
DROPPED = {
    "dropped_unrated": "unrated",
    "dropped_incomplete": "incomplete",
    "dropped_repeats": "repeated",
    "dropped_by_date": "outside the date range",
    "dropped_by_k_core": "outside the k-core",
}


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def describe_counts(kept: int, facts: Facts, noun: str = "rating") -> str:
    """How many ratings there are, and where the other rows went.

    >>> describe_counts(1200, {"dropped_repeats": 3})
    '1,200 ratings of 1,203 rows read (dropped: 3 repeated)'
    """
    dropped = {kind: facts[key] for key, kind in DROPPED.items() if facts.get(key)}
    if not dropped:
        return f"{counted(kept, noun)} read"
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in dropped.items())
    read = kept + sum(dropped.values())
    return f"{counted(kept, noun)} of {read:,} rows read (dropped: {kinds})"


def describe_files(files: list[RawRatings], reading: Reading) -> Iterator[str]:
    """What was assumed in reading the ratings, and anything else that was assumed of a test file."""
    first, *test_files = files
    said = list(_describe_ratings(first.facts, reading))
    yield from said
    for file in test_files:
        more = [phrase for phrase in _describe_ratings(file.facts, reading) if phrase not in said]
        if more:
            yield f"test file: {', '.join(more)}"


def describe_attributes(
    files: dict[str, AttributeFile], rated: Queries, reading: DatasetSpec
) -> Iterator[str]:
    """What was assumed of each attribute file, and which ids it does not share with the ratings."""
    for role, file in files.items():
        phrases = [*_describe_text(file.facts, reading), *_describe_table(role, file, reading)]
        listed = set(file.entities.ids)
        known = set(rated.users.ids if role == "user" else rated.items.ids)
        if unmatched := len(listed - known):
            phrases.append(f"{counted(unmatched, 'row')} matched no rated {role}")
        if missing := len(known - listed):
            phrases.append(f"no row for {counted(missing, f'rated {role}')}")
        if phrases:
            yield f"{role}s file: {', '.join(phrases)}"


def _describe_table(role: str, file: AttributeFile, spec: DatasetSpec) -> Iterator[str]:
    """Which columns of an attribute table became what, and what was done with its repeated ids."""
    facts = file.facts
    names = facts["columns"]
    stated = getattr(spec, f"{role}_columns").model_dump(exclude_none=True)
    special = [key for key in ("id", "title", "genres") if key in names]
    yield from _describe_names({key: names[key] for key in special}, stated)
    if role == "item" and "layout" not in facts and len(names) > len(special):
        for key in ("title", "genres"):
            if key not in names and key not in stated:
                yield f"no {key} column found (item_columns.{key}=NAME names one)"
    if rows := facts.get("dropped_incomplete"):
        yield f"{counted(rows, 'row')} with no id dropped"
    if columns := facts.get("gathered"):
        yield f"the values of {quoted_names(columns)} gathered from each {role}'s rows"
    if items := facts.get("renamed_items"):
        yield f"the alphabetically first title taken for {counted(items, 'item')} with several"
    if columns := facts.get("ignored"):
        yield f"{quoted_names(columns)} ignored, as no attributes of the {role}"


def _describe_text(facts: Facts, reading: Reading) -> Iterator[str]:
    """What was assumed or passed over in any file, of ratings or of attributes."""
    if "layout" in facts:
        yield f"read as {facts['layout']}"
    for kind in ("sheet", "list"):
        if kind in facts:
            yield f"from the {kind} {facts[kind]!r}"
    if facts.get("unpadded_ids"):
        yield "ids stored as numbers read without the leading zeros that a format may show"
    encoding = facts.get("encoding", UTF_8)
    if encoding != UTF_8 and not reading.encoding:
        yield f"not UTF-8, so read as {'Windows-1252' if encoding == WINDOWS_1252 else encoding.upper()}"
    if lines := facts.get("lines_above"):
        yield f"{counted(lines, 'title line')} skipped"
    if lines := facts.get("lines_skipped"):
        yield f"{counted(lines, 'line')} of comments or repeated headers skipped"


def _describe_ratings(facts: Facts, reading: Reading) -> Iterator[str]:
    """What was assumed in reading ratings. What `reading` states is no assumption."""
    if "note" in facts:
        yield facts["note"]
    yield from _describe_text(facts, reading)
    if "columns" in facts:
        yield from _describe_columns(facts, reading)
    if facts.get("decimal") == "," and not reading.decimal:
        yield "decimal commas"
    if "time_unit" in facts and not reading.time_unit:
        yield f"times taken as {UNIT_NAMES[facts['time_unit']]} since 1970"
    if "day_first" in facts and reading.day_first is None:
        yield f"dates taken as {'day' if facts['day_first'] else 'month'} first"
    if facts.get("short_years"):
        yield f"two-digit years taken as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}"
    if facts.get("local_times") and reading.time_zone == "UTC":
        yield "dates with no zone taken as UTC"
    if count := facts.get("nonexistent_times"):
        yield (
            f"{counted(count, 'time')} in a daylight-saving gap of {reading.time_zone} moved, in order, "
            "to just before the transition (check time_zone)"
        )


def _describe_columns(facts: Facts, reading: Reading) -> Iterator[str]:
    names = facts["columns"]
    stated = reading.columns.model_dump(exclude_none=True)
    if lacks_header(facts):
        yield from _describe_positions(names, stated)
    else:
        all_by_position = all(isinstance(stated.get(role), int) for role in names)
        if all_by_position and facts.get("header") and reading.header is None:
            yield "the first row taken as a header"
        yield from _describe_names(names, stated)
    if "rating" not in names and "rating" not in stated:
        ignored = ", ".join(map(repr, facts["unused_numbers"]))
        yield "no rating column found, so the rows were read as interactions"
        if ignored:
            yield f"numbers ignored in {ignored} (columns.rating=NAME makes one the rating)"
    if "time" not in names and "time" not in stated:
        yield "no time column found"
    if TIME_OF_DAY not in stated and (columns := facts.get("unused_times_of_day")):
        yield f"times of day ignored in {quoted_names(columns)} (columns.time_of_day=NAME adds one)"


def _describe_positions(numbers: dict[str, str], stated: Collection[str]) -> Iterator[str]:
    """Which column was taken for each role that is not `stated`, in a file with no header."""
    guessed = [role for role in numbers if role not in stated]
    if guessed and stated:
        yield "no header, so " + ", ".join(f"column {numbers[role]} is the {role}" for role in guessed)
    elif guessed:
        in_file_order = sorted(guessed, key=lambda role: numbers[role])
        yield f"no header, so the columns were taken as {', '.join(in_file_order)}"


def _describe_names(names: dict[str, str], stated: Collection[str]) -> Iterator[str]:
    """The columns that were found under a name in which their role does not appear."""
    phrases = []
    is_usual_time = bool(best_matches("time", [names.get("time", "")]))
    for role, name in names.items():
        if role not in stated and (role not in plain_name(name) or (role == "time" and not is_usual_time)):
            phrases.append(f"{role.replace('_', ' ')} from {name!r}")
    if phrases:
        yield ", ".join(phrases)

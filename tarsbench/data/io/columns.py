"""Tell which column is the user, the item, the rating and the time."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tarsbench.core.errors import unknown
from tarsbench.data.io.raw import ParseError, Subject
from tarsbench.data.spec import Columns, Reading

# In the order of a file with no header.
ROLES = ("user", "item", "rating", "time")
QUERY_ROLES = ("user", "item", "time")
TIME_OF_DAY = "time_of_day"  # the role of a column that completes a column of dates
UNUSED = "unused "  # starts the role of a column that is read in case its values give it a role
MAX_UNUSED_COLUMNS = 100
ATTRIBUTE = "attribute "  # starts the role of a column of an attribute table
POSSIBLE_ID = "id "  # the same, where that column may hold the ids
DATE = r"\d{1,4}[-./]\d{1,2}[-./]\d{2,4}([ T].*)?"  # enough to tell a date from a name

_THINGS = "item movie product film book song track artist anime game business recipe joke beer app video"
_PEOPLE = "user customer reviewer member person rater author profile"
_GOODS = f"{_THINGS} article"
_BUYERS = f"{_PEOPLE} client buyer shopper visitor cust"
_ID_ENDINGS = "id ids uuid no number code key"

# For each role, groups of names from the surest to the least sure.
USUAL_NAMES = {
    "user": [
        "userid uid useridx",
        " ".join(f"{name}id" for name in _PEOPLE.split()),
        "user users",
        "customer reviewer member person rater username profilename",
        " ".join(f"{name}{end}" for name in _BUYERS.split() for end in _ID_ENDINGS.split()),
        "client buyer shopper visitor customeremail email customername",
    ],
    "item": [
        "itemid iid itemidx",
        " ".join(f"{name}id" for name in _THINGS.split()) + " asin isbn sku stockcode productcode itemcode",
        "item items",
        f"{_THINGS} parentasin productname itemname",
        "title movietitle",
        " ".join(f"{name}{end}" for name in _GOODS.split() for end in _ID_ENDINGS.split()),
        "lineitemsku variantsku productsku itemsku ean gtin upc barcode",
        "article producttitle lineitemname",
    ],
    "rating": [
        "rating ratings",
        "stars starrating overall userrating bookrating movierating reviewrating",
        "score star rate reviewscore grade vote",
        "value",
    ],
    "time": [
        "timestamp timestamps unixreviewtime unixtime unixtimestamp timestampms epoch ts tstamp",
        "datetime ratedat ratingdate ratingtime daterated reviewdate reviewtime",
        "invoicedate orderdate purchasedate purchasedat orderedat eventtime eventdate",
        "date",
        "time",
        "createdat created dateadded when",
        "ordertime orderdatetime ordertimestamp orderpurchasetimestamp dateordered purchasetime "
        "eventtimestamp transactiondate transactiontime saledate salesdate",
    ],
    TIME_OF_DAY: [],  # `time_columns` selects it by its values
    # These two are columns of a table of items.
    "title": [
        "title",
        " ".join(f"{name}title" for name in _GOODS.split()),
        " ".join(f"{name}name" for name in _GOODS.split()) + " lineitemname",
        "name",
        "originaltitle primarytitle displayname",
        "product item article",
        "description productdescription itemdescription",
    ],
    "genres": [
        "genres",
        "genre",
        "categories category",
        "productcategory productcategories itemcategory categoryname productcategoryname maincategory",
        "class",  # RecBole's
        "producttype productgroup department",
    ],
}
# How much of a header a message quotes.
QUOTED_NAMES = 20
QUOTED_NAME_LENGTH = 40

_TIME_WORDS = re.compile(
    "timestamp|tstamp|timeofday|hourofday|date|time|hour|clock|epoch|day|datum|uhrzeit|zeit|heure|hora|fecha"
)
_TIME_ABBREVIATIONS = {"ts", "dt", "tm", "tod", "dat", "at", "on"}  # as the last word of a name
_TIME_QUALIFIERS = {"utc", "gmt", "local", "unix", "s", "ms", "us", "ns", "millis", "micros", "de", "of"}
_INDEX_NAME = re.compile(r"|Unnamed: [\d.]+|index|level_0")  # pandas' names for its row index


def how_to_name(role: str) -> str:
    """The advice that ends a message about a column that was not found."""
    return f"name the columns, as in --set columns.{role}=NAME or `columns: {{{role}: NAME}}`"


def format_column_flag(role: str, column: str) -> str:
    """Format the flag that selects a column, quoted for YAML and for a shell.

    Example:
        >>> print(format_column_flag("item", "Lineitem name"))
        --set 'columns.item=Lineitem name'
    """
    is_plain = re.fullmatch(r"\d+|[^\W\d][\w ]*", column)
    value = column if is_plain else json.dumps(column, ensure_ascii=False)
    return f"--set {shlex.quote(f'columns.{role}={value}')}"


def get_time_stem(name: str) -> str | None:
    """Return what a column's name says beside its words for time, or None if it has no such word.

    Example:
        >>> [get_time_stem(name) for name in ("OrderDate", "ordered_at", "Time (UTC)", "price")]
        ['order', 'order', '', None]
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r":\w+$|\(.*\)", "", name))
    words = [word for word in re.findall(r"[^\W_]+", spaced.lower()) if word not in _TIME_QUALIFIERS]
    is_abbreviated = bool(words) and words[-1] in _TIME_ABBREVIATIONS
    stem, count = _TIME_WORDS.subn("", "".join(words[:-1] if is_abbreviated else words))
    return re.sub("ed$|[es]$", "", stem) if count or is_abbreviated else None


def count_index_columns(names: list[str]) -> int:
    """Count the leading columns that pandas wrote for its row index."""
    return next((index for index, name in enumerate(names) if not _INDEX_NAME.fullmatch(name)), 0)


def is_unnamed(names: list[str]) -> bool:
    """Return whether the columns have only numbers for names: their positions, or pandas' defaults."""
    return all(name.isdecimal() for name in names[count_index_columns(names) :])


def is_id_role(role: str) -> bool:
    return role in ("user", "item") or role.startswith(POSSIBLE_ID)


def quoted_names(names: list[str]) -> str:
    """The start of a header, for a message."""
    return ", ".join(f"'{name[:QUOTED_NAME_LENGTH]}'" for name in names[:QUOTED_NAMES])


def plain_name(name: str) -> str:
    """A column's name without case, punctuation, a type (`rating:float`) or a unit (`Time (UTC)`)."""
    return re.sub(r":\w+$|\(.*\)|[\W_]", "", name.strip().lower())


def numbered_names(count: int) -> list[str]:
    """The names that stand in for a missing header: "1", "2" and so on."""
    return [str(number) for number in range(1, count + 1)]


def pandas_names(count: int) -> list[str]:
    """The names that pandas gives to columns that have none: "0", "1" and so on."""
    return [str(number) for number in range(count)]


def best_matches(role: str, names: list[str], stated: int | str | None = None) -> list[int]:
    """The positions of the columns that fit `role` best. `stated` is a name, or a position from 1."""
    if isinstance(stated, int):
        return [stated - 1] if stated <= len(names) else []
    if stated in names:
        return [position for position, name in enumerate(names) if name == stated]
    groups = [plain_name(stated)] if stated else USUAL_NAMES[role]
    return next(matches_by_group(groups, names), [])


def matches_by_group(groups: list[str], names: list[str]) -> Iterator[list[int]]:
    """For each group of plain names that has any of `names`, their positions."""
    plain_names = [plain_name(name) for name in names]
    for group in map(str.split, groups):
        if found := [position for position, name in enumerate(plain_names) if name in group]:
            yield found


@dataclass(frozen=True)
class RoleFinder:
    """The `ColumnFinder` for ratings and queries. The time is optional, and under a header the rating too."""

    reading: Reading
    roles: tuple[str, ...]
    subject: Subject = "event"

    @property
    def required(self) -> list[str]:
        return [role for role in self.roles if role != "time"]

    @property
    def min_fields(self) -> int:
        return len(self.required)

    def is_header(self, names: list[str]) -> bool:
        stated = _with_earlier_columns(self.reading, names, has_header=True)
        for role in ("user", "item"):
            column = getattr(stated, role)
            name = column if isinstance(column, str) else None  # a position would match any row
            if not best_matches(role, names, name):
                return False
        return True

    def choose(self, names: list[str]) -> dict[str, int]:
        """The position of each role's column, in file order, and of the `UNUSED` columns."""
        has_header = not is_unnamed(names)
        if not has_header and self.reading.earlier.header and not self.reading.columns.user:
            raise ParseError(
                "has no header, and the model's data had its columns in another order than user, item, "
                "rating, time; add a header, or give their positions, as in --set columns.user=2"
            )
        stated = _with_earlier_columns(self.reading, names, has_header)
        if not has_header:
            stated = self._with_usual_positions(stated, len(names), count_index_columns(names))

        chosen = {}
        for role in (*self.roles, TIME_OF_DAY):
            position = _position_of(role, names, getattr(stated, role))
            if position is not None:
                chosen[role] = position
        if len(set(chosen.values())) < len(chosen):
            raise ParseError(f"one column is used twice; {how_to_name('user')}")

        unused = [position for position in range(len(names)) if position not in chosen.values()]
        lacks_rating = "rating" in self.roles and "rating" not in chosen
        # A column named just "time" may hold times of day, whose dates may have any name.
        has_time = stated.time is not None or (
            "time" in chosen and plain_name(names[chosen["time"]]) != "time"
        )
        if has_header and has_time and not lacks_rating:
            # The first column may label a row of totals.
            unused = [position for position in unused if position == 0 or _may_have_role(names[position])]
        chosen |= {f"{UNUSED}{position}": position for position in unused[:MAX_UNUSED_COLUMNS]}
        return dict(sorted(chosen.items(), key=lambda choice: choice[1]))

    def _with_usual_positions(self, stated: Columns, column_count: int, index_count: int) -> Columns:
        """The stated columns of a file with no header, and the others where they usually are."""
        width = column_count - index_count
        usual: tuple[str, ...]
        if width == len(ROLES):
            usual = ROLES
        elif width < len(ROLES):
            usual = self.roles[:width]
        else:
            usual = ()  # so many columns could be anything

        given = stated.model_dump(include={*self.roles, TIME_OF_DAY}, exclude_none=True)
        free = {
            role: number for number, role in enumerate(usual, index_count + 1) if number not in given.values()
        }
        columns = stated.model_copy(update=free | given)
        if missing := [role for role in self.required if getattr(columns, role) is None]:
            flags = " ".join(f"--set columns.{role}=N" for role in missing)
            advice = f"give positions from 1 to {column_count} with {flags}"
            if columns.time is None:
                advice += ", and columns.time=N if there are times"
            if "rating" in missing:
                advice += "; use --set columns.rating=none if there are no ratings"
            raise ParseError(f"{column_count} columns and no header; {advice}")
        return columns


def _may_have_role(name: str) -> bool:
    """Whether a column's name suggests an id or a time."""
    return get_time_stem(name) is not None or any(best_matches(role, [name]) for role in QUERY_ROLES)


def _position_of(role: str, names: list[str], stated: int | str | None) -> int | None:
    """The one column that fits `role`, or None where there is no time or no rating to read."""
    if role in ("time", TIME_OF_DAY) and stated == "none":
        return None
    found = best_matches(role, names, stated)
    # `time_columns` chooses among differently named times by their values.
    is_deferred = role == "time" and stated is None and len({names[index] for index in found}) == len(found)
    if len(found) == 1 or (found and is_deferred):
        return found[0]
    if found:
        candidates = " and ".join(f"'{names[position]}'" for position in found)
        raise ParseError(f"{candidates} could each be the {role}; {how_to_name(role)}")
    if stated is not None:
        raise ParseError(f"columns.{role}: {unknown('column', stated, names)}")
    if role in ("time", TIME_OF_DAY, "rating"):
        return None
    listed = quoted_names(names)
    raise ParseError(
        f"no {role} column among {listed}; {how_to_name(role)}, or set header=false if these are data"
    )


def _with_earlier_columns(reading: Reading, names: list[str], has_header: bool) -> Columns:
    """The stated columns, and those of a saved model's training file that this file has too."""
    stated = reading.columns.model_dump(exclude_none=True)
    earlier = reading.earlier.columns.model_dump(exclude_none=True)
    fitting = _names_that_fit(earlier, names) if has_header else _positions_that_fit(earlier, len(names))
    if earlier.get("time") == "none":
        fitting["time"] = "none"
    unused = {role: column for role, column in fitting.items() if column not in stated.values()}
    return Columns().model_copy(update=unused | stated)


def _names_that_fit(earlier: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """The earlier names that are among `names`, and that would not be found anyway."""
    fitting = {}
    for role, name in earlier.items():
        if isinstance(name, str) and name != "none":
            found = best_matches(role, names, name)
            if found and found != best_matches(role, names):
                fitting[role] = name
    return fitting


def _positions_that_fit(earlier: dict[str, Any], width: int) -> dict[str, Any]:
    """The earlier positions that a file of this width has, provided that it has both ids."""
    fitting = {
        role: number for role, number in earlier.items() if isinstance(number, int) and number <= width
    }
    return fitting if "user" in fitting and "item" in fitting else {}

"""Tell which columns of an attribute table are the id, the title and the genres."""

from dataclasses import dataclass, field
from typing import Literal

from tarsbench.core.errors import unknown
from tarsbench.data.io.columns import (
    ATTRIBUTE,
    POSSIBLE_ID,
    USUAL_NAMES,
    best_matches,
    matches_by_group,
    numbered_names,
    plain_name,
    quoted_names,
)
from tarsbench.data.io.known_layouts import ATOMIC_TYPE
from tarsbench.data.io.raw import ParseError
from tarsbench.data.spec import ItemColumns, UserColumns

ID_GROUPS = 2  # the first groups of usual names, which all say that they are ids
LEAST_SURE_IDS = "code key number no handle"


def how_to_name_attribute(subject: str, role: str) -> str:
    """The advice that ends a message about a column that was not found."""
    return f"name the column, as in --set {subject}_columns.{role}=NAME"


@dataclass(frozen=True)
class AttributeFinder:
    """The `ColumnFinder` that wants every column that has a name, and marks those that may be the id."""

    subject: Literal["user", "item"]
    stated: UserColumns = field(default_factory=ItemColumns)
    in_events: dict[str, str] = field(default_factory=dict)  # the ratings' names for their columns, by role
    min_fields = 2

    def is_header(self, names: list[str]) -> bool:
        if isinstance(self.stated.id, str):
            return bool(best_matches(self.subject, names, self.stated.id))
        return bool(self.id_ranks(names))

    def choose(self, names: list[str]) -> dict[str, int]:
        if self.stated.id is not None:
            ids = self._stated_column("id", names)
        else:
            ids = [position for rank in self.id_ranks(names) for position in rank]
        if not ids and names == numbered_names(len(names)):
            example = f"--set {self.subject}_columns.id=1"
            more = " --set item_columns.title=2" if self.subject == "item" else ""
            raise ParseError(f"has no header; add one, or give the columns' positions, as in {example}{more}")
        if not ids:
            how = how_to_name_attribute(self.subject, "id")
            raise ParseError(f"no id column, such as '{self.subject}_id', among {quoted_names(names)}; {how}")
        chosen = {}
        for position, name in enumerate(names):
            if position in ids:
                chosen[f"{POSSIBLE_ID}{position}"] = position
            elif name and not name.startswith("__index_level_"):  # pandas' row numbers in Parquet
                chosen[f"{ATTRIBUTE}{position}"] = position
        return chosen

    def id_ranks(self, names: list[str]) -> list[list[int]]:
        """The positions of the columns that may be the id, in groups from the surest to the least sure."""
        as_in_events = plain_name(self.in_events.get(self.subject, ""))
        usual = USUAL_NAMES[self.subject]
        # Beside a product_id, a plain id may be the table's own row number.
        groups = [as_in_events, " ".join(["id", *usual[:ID_GROUPS]]), *usual[ID_GROUPS:], LEAST_SURE_IDS]
        ranks = list(matches_by_group(groups, names))
        titles = best_matches("title", names)  # which are the ids only where nothing else can be
        return ranks[:1] + [rank for rank in ranks[1:] if rank != titles]

    def describes_events(self, names: list[str]) -> bool:
        """Whether a table with these columns, in which ids repeat, is one of orders or ratings."""
        other = "user" if self.subject == "item" else "item"
        if other in self.in_events and best_matches(other, names, self.in_events[other]):
            return True
        return bool(
            best_matches(other, names) and (best_matches("rating", names) or best_matches("time", names))
        )

    def attribute_names(self, names: list[str], id_position: int, has_header: bool) -> dict[int, str]:
        """What the column at each position is called as an attribute."""
        found: dict[int, str] = {}
        for role in ("title", "genres") if self.subject == "item" else ():
            position = self._column(role, names, taken=[id_position, *found])
            if position is not None:
                found[position] = role
        settled = {*found.values(), *(role for role, column in self.stated if column == "none")}
        attributes = {}
        for position, name in enumerate(names):
            own_name = ATOMIC_TYPE.sub("", name).lower() if has_header else f"column {name}"
            if position in found:
                attributes[position] = found[position]
            elif name and position != id_position:
                attributes[position] = f"other {own_name}" if own_name in settled else own_name
        return attributes

    def _column(self, role: str, names: list[str], taken: list[int]) -> int | None:
        stated = getattr(self.stated, role)
        if stated == "none":
            return None
        if stated is not None:
            found = self._stated_column(role, names)
        else:
            others = [column for _, column in self.stated if column not in (None, "none")]
            taken = taken + [position for column in others for position in best_matches(role, names, column)]
            found = [position for position in best_matches(role, names) if position not in taken]
        if len(found) > 1:
            candidates = " and ".join(repr(names[position]) for position in found)
            raise ParseError(f"{candidates} could each be the {role}; {how_to_name_attribute('item', role)}")
        return found[0] if found else None

    def _stated_column(self, role: str, names: list[str]) -> list[int]:
        stated = getattr(self.stated, role)
        found = best_matches(self.subject, names, stated)
        if not found:
            raise ParseError(
                f"{self.subject}_columns.{role}: {unknown('column', stated, filter(None, names))}"
            )
        return found

"""Everything that a config can say about a dataset."""

import codecs
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, PrivateAttr, model_validator

from tarsbench.core.moments import Moment
from tarsbench.core.settings import Settings, TimeZone


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """Let one value stand for a list of one."""
    if value is None:
        return ()
    if value == {None: None}:  # how YAML reads a lone question mark
        return ("?",)
    if isinstance(value, Iterable) and not isinstance(value, str | dict):
        return tuple(value)
    return (value,)


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)  # codecs such as hex are not of text
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'") from None


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Columns(Settings):
    """Each column's name, or its position from 1. `none` reads no time, time of day or rating."""

    user: PositiveInt | str | None = None
    item: PositiveInt | str | None = None
    rating: PositiveInt | str | None = None
    time: PositiveInt | str | None = None
    time_of_day: PositiveInt | str | None = None

    @property
    def names(self) -> dict[str, str]:
        """Those that are given by name, by role."""
        return {role: column for role, column in self if isinstance(column, str)}


class UserColumns(Settings):
    """The id column of a table of users: its name, or its position from 1."""

    id: PositiveInt | str | None = None


class ItemColumns(UserColumns):
    """The same for a table of items. `none` takes no column for the title, or for the genres."""

    title: PositiveInt | str | None = None
    genres: PositiveInt | str | None = None


class Reading(Settings):
    """How to read a file, where that cannot be told from it. docs/your-data.md explains each setting."""

    columns: Columns = Columns()
    sheet: str | None = Field(None, min_length=1)
    header: bool | None = None
    delimiter: str | None = Field(None, min_length=1)
    encoding: Encoding | None = None
    decimal: Literal[".", ","] | None = None
    trim_ids: bool | None = None
    time_unit: Literal["s", "ms", "us", "ns", "days", "excel"] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    time_zone: TimeZone = "UTC"
    scale: tuple[float, float] | None = None
    unrated: Annotated[tuple[float | str, ...], BeforeValidator(_as_tuple)] = ()
    incomplete: Literal["refuse", "skip"] = "refuse"
    start: Moment | None = None
    _earlier: "Reading | None" = PrivateAttr(None)

    @property
    def earlier(self) -> "Reading":
        """How a saved model's training file was read, when this is for a later file."""
        return self._earlier or Reading()

    @property
    def unrated_texts(self) -> list[str]:
        """The values of `unrated`, as a file would spell them."""
        return [str(value).strip() for value in self.unrated]

    @model_validator(mode="after")
    def _scale_rises(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("scale must be [lowest, highest]")
        return self


class DatasetSpec(Reading):
    """A dataset in a config: where its files are, how to read them, and which rows to keep."""

    name: str = Field(min_length=1)
    label: str | None = Field(None, min_length=1)
    path: Path | None = None
    test_path: Path | None = None
    test_rows: PositiveInt | None = None
    users: Path | None = None
    items: Path | None = None
    user_columns: UserColumns = UserColumns()
    item_columns: ItemColumns = ItemColumns()
    user_sheet: str | None = Field(None, min_length=1)
    item_sheet: str | None = Field(None, min_length=1)
    k_core: PositiveInt | None = None
    end: Moment | None = None
    size: int | None = Field(None, ge=10, le=100_000_000)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.test_path and self.test_rows:
            raise ValueError("give test_path or test_rows, not both")
        if self.size and (self.path or self.name != "demo"):
            raise ValueError("size is a setting of the dataset 'demo' only")
        return self

    @property
    def title(self) -> str:
        """What tables and messages call the dataset."""
        return self.label or self.name

    @property
    def attribute_paths(self) -> dict[Literal["user", "item"], Path]:
        """The attribute files that are given, by role."""
        paths: dict[Literal["user", "item"], Path | None] = {"user": self.users, "item": self.items}
        return {role: path for role, path in paths.items() if path}

    def relative_to(self, folder: Path) -> Self:
        """These settings, with each relative path taken from `folder`."""
        paths = {name: folder / value.expanduser() for name, value in self if isinstance(value, Path)}
        return self.model_copy(update=paths)

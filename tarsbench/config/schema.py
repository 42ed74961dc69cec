"""What a config can say."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    model_serializer,
    model_validator,
)

from tarsbench.config.search import SearchEntry
from tarsbench.core.errors import ConfigError, unknown
from tarsbench.core.settings import Settings
from tarsbench.core.table_options import TableOptions
from tarsbench.data.dataset import Dataset
from tarsbench.data.sources import expand
from tarsbench.data.spec import DatasetSpec
from tarsbench.evaluation.lists import By, RankRules
from tarsbench.metrics.registry import IMPORT_PATH, standard_spelling
from tarsbench.plugins.metric import metric_name
from tarsbench.splits.base import MAX_REFITS, Rules, Split
from tarsbench.splits.registry import SPLITS, OwnRules


def as_list(value: Any) -> list[Any]:
    """Any collection of values as a list, and one value as a list of it."""
    if isinstance(value, str | Mapping | pd.DataFrame | Settings) or not pd.api.types.is_list_like(value):
        return [value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)  # its own order differs between processes
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _known_metric(name: str | type) -> str:
    try:
        return metric_name(name)
    except ConfigError as error:
        raise ValueError(str(error)) from None


OneOrMore = BeforeValidator(as_list)
Label = Annotated[str, Field(min_length=1)]
MetricName = Annotated[str, AfterValidator(_known_metric)]


class DatasetEntry(DatasetSpec):
    frame: Any = Field(None, exclude=True)  # a DataFrame, through the API

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return {"name": "data", "frame": value}
        if isinstance(value, dict) and "name" not in value and isinstance(value.get("path"), str | Path):
            return expand(Path(value["path"])) | value
        return expand(value) if isinstance(value, str | Path) else value

    @property
    def is_named(self) -> bool:
        """Whether it is a built-in dataset, as opposed to a file or a DataFrame."""
        return self.path is None and self.frame is None


class ProtocolEntry(Settings):
    """In a config, `settings` stand beside `name` and `label`."""

    name: str
    label: Label | None = None
    settings: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"name": value}
        if not isinstance(value, Mapping):
            return value
        settings = dict(value)
        own = {key: settings.pop(key) for key in ("name", "label") if key in settings}
        return own | {"settings": settings}

    @model_validator(mode="after")
    def _is_a_split(self) -> Self:
        if self.name not in SPLITS:
            raise ValueError(unknown("protocol", self.name, SPLITS))
        split = SPLITS[self.name]
        if ignored := self.settings.keys() & (split.model_fields.keys() - split.setting_names()):
            raise ValueError(f"{min(ignored)}: is not a setting of {self.name}")
        try:
            self.split(Rules())
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return self

    @property
    def title(self) -> str:
        return self.label or self.name

    def split(self, rules: Rules, is_named_dataset: bool = False) -> Split:
        """Create this protocol's split. The entry's settings override `rules`, and those the defaults."""
        split = SPLITS[self.name]
        keys = split.setting_names()
        defaults = {"ties": split.named_dataset_ties} if is_named_dataset else {}
        shared = {key: value for key, value in rules if key in keys and value is not None}
        return split.parse(defaults | shared | self.settings)


class Skip(Settings):
    """Cells to leave out. A missing key matches all."""

    dataset: str | None = None
    protocol: str | None = None

    def matches(self, dataset: str, protocol: str) -> bool:
        return self.dataset in (None, dataset) and self.protocol in (None, protocol)


class ModelEntry(Settings):
    name: Any
    label: Label | None = None
    params: Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)] = {}
    grid: dict[str, Annotated[list[Any], OneOrMore, Field(min_length=1)]] = {}
    search: SearchEntry | None = None
    refits: int | None = Field(None, ge=1, le=MAX_REFITS)
    in_blocks: bool | None = None  # by default as its class says
    by: By = "rating"
    skip: Annotated[list[Skip], OneOrMore] = []
    _folder: Path = PrivateAttr(Path())  # where a path in `name` starts

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str | type) else value

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not isinstance(self.name, str | type):
            raise ValueError("name must be a model's name, an import path or a class")
        if self.grid and self.search:
            raise ValueError(f"give {self.title} a `grid` or a `search`, not both")
        return self

    @property
    def title(self) -> str:
        return self.label or getattr(self.name, "__name__", self.name)


class MetricEntry(Settings):
    """In a config, it is only its `source`: a name, an import path or a class."""

    source: Any
    _folder: Path = PrivateAttr(Path())  # where a path in `source` starts

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if not isinstance(value, str | type):
            raise ValueError(f"a metric is given as a name, an import path or a class, not as {value!r:.60}")
        _known_metric(value)
        return {"source": value}

    @model_serializer
    def _as_written(self) -> str:
        return self.title

    @property
    def title(self) -> str:
        return metric_name(self.source)


class PublishedEntry(Settings):
    """In a config, `figures` stand beside `note`."""

    figures: dict[MetricName, float] = {}
    note: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        figures = {key: figure for key, figure in value.items() if key != "note" and figure is not None}
        return {"figures": figures, "note": value.get("note")}


class Config(Rules, OwnRules, RankRules):
    datasets: Annotated[list[DatasetEntry], OneOrMore] = []
    protocols: Annotated[list[ProtocolEntry], OneOrMore] = []  # none selects each dataset's default
    models: Annotated[list[ModelEntry], OneOrMore] = []
    seeds: Annotated[list[NonNegativeInt], OneOrMore, Field(min_length=1)] = [0]
    metrics: Annotated[list[MetricEntry], OneOrMore] = []  # none stands for the default ones
    search: SearchEntry | None = None  # for each model that has no grid
    threads: PositiveInt | None = None  # by default, a cell shares out the spare cores
    tables: TableOptions = TableOptions()
    published: dict[str, dict[str, dict[str, PublishedEntry]]] = {}  # by dataset, protocol and model

    @model_validator(mode="after")
    def _unique(self) -> Self:
        for key in ("datasets", "protocols", "models", "seeds"):
            seen = set()
            for entry in getattr(self, key):
                has_label = isinstance(entry, Settings)
                title = entry.title if has_label else entry
                if title in seen:
                    raise ValueError(
                        f"{key}: '{title}' appears twice{'; give one a `label`' if has_label else ''}"
                    )
                seen.add(title)
        return self

    @model_validator(mode="after")
    def _each_metric_once(self) -> Self:
        written: dict[str, str] = {}
        for name in [entry.title for entry in self.metrics]:
            standard = name if IMPORT_PATH.fullmatch(name) else standard_spelling(name)
            if standard in written:
                also = "" if written[standard] == name else f", once as '{written[standard]}'"
                raise ValueError(f"metrics: '{name}' appears twice{also}")
            written[standard] = name
        return self

    @property
    def rank_rules(self) -> RankRules:
        return RankRules(liked=self.liked, seen=self.seen)

    def create_split(self, protocol: ProtocolEntry, dataset: Dataset) -> Split:
        """Create the split of `protocol` for one of the config's datasets, with dates in its time zone."""
        [entry] = [entry for entry in self.datasets if entry.title == dataset.name]
        return protocol.split(self, entry.is_named).in_zone(dataset.form.time_zone)

    def _resolve_protocol(self, protocol: ProtocolEntry) -> dict[str, Any]:
        """Return the protocol's effective settings, without any whose default differs between datasets."""
        splits = [protocol.split(self, entry.is_named) for entry in self.datasets]
        first, *others = (split.model_dump(include=split.setting_names()) for split in splits)
        common = {key: value for key, value in first.items() if all(other[key] == value for other in others)}
        return common | {"name": protocol.name, "label": protocol.title}

    def resolved(self) -> dict[str, Any]:
        """The config as a file would say it, with every default filled in."""
        values = self.model_dump()
        values["protocols"] = [self._resolve_protocol(protocol) for protocol in self.protocols]
        for dataset, protocol, model, entry in self.published_entries():
            values["published"][dataset][protocol][model] = entry.figures | {"note": entry.note}
        return values

    def published_entries(self) -> Iterator[tuple[str, str, str, PublishedEntry]]:
        for dataset, by_protocol in self.published.items():
            for protocol, by_model in by_protocol.items():
                for model, entry in by_model.items():
                    yield dataset, protocol, model, entry

    def misspelt_label(self) -> str | None:
        """The first label under `published` or `skip` that the config's own lists lack."""
        for key, kind, label in self._used_labels():
            titles = [entry.title for entry in getattr(self, f"{kind}s")]
            if label and f"{kind}s" in self.model_fields_set and label not in titles:
                return f"{key}: {unknown(kind, label, titles)}"
        return None

    def _used_labels(self) -> Iterator[tuple[str, str, str | None]]:
        for entry in self.models:
            for skip in entry.skip:
                yield "skip", "dataset", skip.dataset
                yield "skip", "protocol", skip.protocol
        for dataset, protocol, model, _ in self.published_entries():
            yield "published", "dataset", dataset
            yield "published", "protocol", protocol
            yield "published", "model", model

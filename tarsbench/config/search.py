"""What a config can say under `search`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from tarsbench.core.errors import ConfigError
from tarsbench.core.settings import Settings

DEFAULT_TRIALS = 30


class RangeEntry(Settings):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"with `log`, low must be above 0, not {self.low}")
        return self


def _range_or_choices(value: Any) -> RangeEntry | list[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | range) and len(value):
        return list(value)
    # A tuple is refused, because (1, 100) could mean either.
    if not isinstance(value, Mapping):
        raise ValueError(f"give a list of choices or a range such as {{low: 1, high: 9}}, not {value!r:.60}")
    try:
        return RangeEntry.parse(value)
    except ConfigError as error:
        raise ValueError(str(error)) from None


SpaceEntry = dict[str, Annotated[RangeEntry | list[Any], BeforeValidator(_range_or_choices)]]


class SearchEntry(Settings):
    """What a model's entry leaves out is taken from the top of the config, or else is the default."""

    trials: int | None = Field(None, ge=0)
    space: SpaceEntry | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, value: Any) -> Any:
        if not isinstance(value, Mapping | SearchEntry):
            raise ValueError(f"expected keys as in {{trials: {DEFAULT_TRIALS}}}, not {value!r:.60}")
        return value

    def without(self, parameter: str) -> Self:
        if self.space is None:
            return self
        space = {key: values for key, values in self.space.items() if key != parameter}
        return self.model_copy(update={"space": space})

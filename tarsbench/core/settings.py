"""Typed settings that refuse unknown keys and explain what is wrong."""

from collections.abc import Mapping
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from tarsbench.core.errors import ConfigError, unknown


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    public = [name for name, field in cls.model_fields.items() if not field.exclude]
                    raise ValueError(unknown("key", key, public))
        return values

    @classmethod
    def parse(cls, values: Any, where: str = "") -> Self:
        """Validate `values`, or raise a `ConfigError` that starts with `where`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        if problem["type"] == "value_error":
            reason = str(problem["ctx"]["error"])
        elif problem["type"] == "literal_error":
            reason = unknown("value", problem["input"], problem["ctx"]["expected"].split("'")[1::2])
        elif problem["type"] == "missing":
            reason = "is required"
        else:
            reason = f"{problem['msg']}, not {problem['input']!r:.60}"
        key = ".".join(map(str, problem["loc"]))
        raise ConfigError(": ".join(filter(None, [where, key, reason])))


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(unknown("time zone", name, sorted(available_timezones()))[:200]) from None
    return name


TimeZone = Annotated[str, AfterValidator(_known_zone)]

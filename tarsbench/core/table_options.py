"""How results are set as tables: a config's key `tables`."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from tarsbench.core.errors import ConfigError, unknown
from tarsbench.core.settings import Settings

KEY = "tables"
ARTICLE_WIDTH = 469  # of the text of LaTeX's two-column article, in points
Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class TableOptions(Settings):
    layout: Literal["by_metric", "by_dataset"] = "by_metric"
    spread: Literal["interval", "std", "none"] = "interval"
    digits: int = Field(4, ge=1, le=8)
    gain: str | None = None  # the label of the model whose gain over the best other gets a row
    metrics: Names = []  # none stands for all that the run shows
    label: str = Field("tab", pattern=r"^[A-Za-z0-9:._-]+$")  # starts each \label
    booktabs: bool = False
    page_width: float = Field(ARTICLE_WIDTH, ge=100)

    def updated(self, settings: Mapping[str, Any]) -> Self:
        """These options with any `tables` or `tables.NAME` among `settings` applied."""
        values = dict(self)
        for key, value in settings.items():
            if key == KEY:
                values |= self.parse(value, KEY).model_dump(exclude_unset=True)
            elif is_table_key(key):
                values[key.removeprefix(f"{KEY}.")] = value
        return self.parse(values, KEY)

    def check_names(self, models: Collection[str], metrics: Collection[str]) -> None:
        if self.gain is not None and self.gain not in models:
            raise ConfigError(f"{KEY}.gain: {unknown('model', self.gain, models)}")
        for name in self.metrics:
            if name not in metrics:
                raise ConfigError(f"{KEY}.metrics: '{name}' is not among the run's: {', '.join(metrics)}")


def is_table_key(key: str) -> bool:
    return key.partition(".")[0] == KEY

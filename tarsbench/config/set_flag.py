"""The `--set KEY=VALUE` flag."""

from collections.abc import Mapping
from typing import Any

from tarsbench.config.yaml_file import parse_yaml
from tarsbench.core.errors import ConfigError

COLUMN_GROUPS = ("columns", "user_columns", "item_columns")


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is YAML, or else plain text such as `%d/%m/%Y`."""
    settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise ConfigError(f"--set {assignment}: expected KEY=VALUE")
        try:
            settings[key.strip()] = text if key.endswith("delimiter") else parse_yaml(text)
        except ConfigError:
            settings[key.strip()] = text
    return settings


def dataset_settings(settings: Mapping[str, Any], earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Gather keys such as `columns.user` under `columns`, beside the columns that `earlier` settings name."""
    gathered: dict[str, Any] = {}
    dotted: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        group, dot, role = key.partition(".")
        if dot and group in COLUMN_GROUPS:
            dotted.setdefault(group, dict((earlier or {}).get(group, {})))[role] = value
        else:
            gathered[key] = value
    return gathered | dotted

"""Read YAML as version 1.2 has it: `1e-3` is a number, and `no`, `010` and `1:30` hold no surprise."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from tarsbench.core.errors import ConfigError
from tarsbench.core.files import MIB
from tarsbench.core.text import to_utf8

MAX_BYTES = MIB
MAX_DEPTH = 20
# These two count what the aliases expand to.
MAX_VALUES = 200_000
MAX_CHARACTERS = 4 * MAX_BYTES


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ConfigError(f"is nested deeper than the limit of {MAX_DEPTH} levels")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def _check(root: yaml.Node) -> None:
    """Refuse repeated keys, and aliases that make a small file a huge or endless one."""
    stack = [(root, 1)]
    count = characters = 0
    while stack:
        node, depth = stack.pop()
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise ConfigError(
                f"is past the limit of {MAX_VALUES:,} values and {MAX_DEPTH} levels, with its aliases"
            )
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
            if characters > MAX_CHARACTERS:
                raise ConfigError(
                    f"is past the limit of {MAX_CHARACTERS // MIB} MiB of text, with its aliases"
                )
        elif isinstance(node, yaml.SequenceNode):
            stack += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            _check_unique_keys(node)
            stack += [(child, depth + 1) for pair in node.value for child in pair]


def _check_unique_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            continue
        if key.value in seen:
            raise ConfigError(f"line {key.start_mark.line + 1}: the key '{key.value}' is given twice")
        seen.add(key.value)


def parse_yaml(text: str) -> Any:
    try:
        loader = _Loader(text)
        if (node := loader.get_single_node()) is None:
            return None
        _check(node)
        return loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = (
            "; YAML has no use for a tab outside quotes, so use spaces"
            if "'\\t'" in str(error.problem)
            else ""
        )
        raise ConfigError(f"{line}not valid YAML ({error.problem}){hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"not valid YAML ({str(error).splitlines()[0]})") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"is larger than the limit of {MAX_BYTES // MIB} MiB for a config")
        document = parse_yaml(to_utf8(path, content)[0].decode())
        if not isinstance(document, dict):
            raise ConfigError(
                "expected keys such as `datasets:` and `models:`; a ratings file goes after --dataset"
            )
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return document

"""The version that the installer recorded. pyproject.toml derives it from the git history."""

from importlib.metadata import PackageNotFoundError, version

try:
    VERSION = version("tarsbench")
except PackageNotFoundError:  # a source tree that is imported without being installed
    VERSION = "0+unknown"

"""Reproduce both papers into results/. The exit status is 1 if any part could not be made."""

import argparse
import logging
import sys
from pathlib import Path

from papers import nhm, tcpr

from tarsbench.core.errors import TarsbenchError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "datasets", nargs="*", default=["ml-100k", "epinions"], help="the NHM paper's columns"
    )
    parser.add_argument("--only", choices=["nhm", "tcpr"])
    options, complete = parser.parse_args(), True
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tarsbench").setLevel(logging.INFO)
    parts = {
        "nhm": lambda: nhm.reproduce(Path("results"), options.datasets),
        "tcpr": lambda: tcpr.reproduce(Path("results")),
    }
    for name in [options.only] if options.only else parts:
        try:
            complete &= parts[name]()
        except TarsbenchError as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            complete = False
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())

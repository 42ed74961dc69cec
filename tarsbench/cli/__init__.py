"""The command line: the only code that prints. Commands import their work late, so that --help is quick."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated

import typer

import tarsbench
from tarsbench.cli import check, data, models, predict, recommend, report, run, split, train, update
from tarsbench.core.errors import ModelError, TarsbenchError, printable
from tarsbench.core.garbage import collect_garbage_seldom
from tarsbench.core.memory import lack_of_memory

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    run.run,
    report.report,
    split.split,
    check.check,
    models.models,
    train.train,
    update.update,
    predict.predict,
):
    app.command()(command)
app.command(cls=recommend.SeveralValues)(recommend.recommend)
app.add_typer(data.app, name="data")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"tarsbench {tarsbench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Run and compare time-aware recommenders.

    Exit status: 0 all done, 1 a cell failed or a check differs, 2 bad usage, config or data.
    """


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _reserve_stdout() -> None:
    """Keep standard output for results: whatever a model's library or child process writes goes to stderr."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        # Redirected output is UTF-8, like every file that we write. Windows would use a legacy code page.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=encoding, errors="backslashreplace")
        os.dup2(2, 1)


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("tarsbench").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _reserve_stdout()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads slow the start, and the workers
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")  # threadpoolctl cannot limit Apple's Accelerate
    collect_garbage_seldom()
    atexit.register(gc.freeze)
    try:
        app()
    except TarsbenchError as error:
        _fail(str(error), 1 if isinstance(error, ModelError) else 2)
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause, 2)
    except Exception as error:
        if lack := lack_of_memory(error):
            _fail(lack, 1)
        raise


def _fail(message: str, status: int) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)

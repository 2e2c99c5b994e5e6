"""The ``msped`` program: its commands, its log and its exit status."""

import logging
import os
import sys
import warnings
from typing import Annotated

import typer

from msped import data, explain, net, output
from msped.check import check
from msped.compare import compare
from msped.convert import convert
from msped.demo import demo
from msped.detect import detect
from msped.diagnose import diagnose
from msped.evaluate import evaluate
from msped.leaderboard import leaderboard
from msped.listing import list_names
from msped.reproduce import reproduce
from msped.train import train
from msped_core.errors import CheckFailedError, InputError
from msped_core.progress import shown

CHECK_FAILED, BAD_INPUT = 1, 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_SCORING = (evaluate, compare, diagnose, leaderboard, check)
for command in (demo, reproduce, *_SCORING, detect, train, convert):
    app.command()(command)
app.add_typer(data.app, name="data")
app.add_typer(explain.app, name="explain")
app.add_typer(net.app, name="net")
app.command("list")(list_names)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("msped", version("msped"))
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Colour and thermal person detection after König 2017, without Caffe or MATLAB."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        output.notice(record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends in one message and exit status 2."""
    log = logging.getLogger("msped")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    # A damaged image gets our one message, without the remarks of the libraries that tried it.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module="PIL")
    try:
        with shown():
            app(arguments, prog_name="msped")
    except CheckFailedError as error:
        output.notice(f"Error: {error}")
        sys.exit(CHECK_FAILED)
    except MemoryError as error:
        output.notice(f"Error: This needs more memory than the machine has. {error}")
        sys.exit(BAD_INPUT)
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            output.notice(f"Error: {error.filename}: {error.strerror}.")
        else:
            output.notice(f"Error: {error}")
        sys.exit(BAD_INPUT)

"""What every command shows: notices, errors and progress on standard error, results on standard output."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ..errors import EchoError, InputError, naming_flags

# Users' text must never be taken for markup.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False)

logged_warnings: list[str] = []  # all that this command has shown, for `--json`


def warn(message: str) -> None:
    logged_warnings.append(message)
    messages.print(f"Warning: {message}", style="yellow")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def progress_bars() -> Progress:
    """Bars that vanish when the work is done, and never appear in a log."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    return Progress(
        *columns,
        console=messages,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=3600,  # one step can take longer than the default period
        disable=not messages.is_terminal,
    )


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            messages.print(record.getMessage(), style="red")
        elif record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            messages.print(record.getMessage(), style="dim")


@contextmanager
def reporting(debug: bool) -> Iterator[None]:
    """Show the library's notices, and turn a failure into a message and an exit status."""
    logger, handler = logging.getLogger("echo_cpu"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logged_warnings.clear()
    try:
        with naming_flags():
            yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if debug:
            messages.print_exception()
        messages.print(f"Error: {_explain(error)}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        logger.removeHandler(handler)


def _explain(error: Exception) -> str:
    if isinstance(error, EchoError):
        return str(error)
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "Memory ran out. Close other programs, or use a shorter reference."
    return f"{type(error).__name__}: {error}\nRun again with --debug to see where."

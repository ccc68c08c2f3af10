"""What the commands that work on files share: options, outputs and a progress bar."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypeAlias

from typer import Argument, Option, echo

from headrace.stream.errors import UsageError

PipelineFile = Annotated[Path, Argument(metavar="PIPELINE", help="The pipeline file.")]
DataFile = Annotated[
    str,
    Argument(metavar="FILE", help="CSV, JSON Lines, Parquet or a recording; - is standard input."),
]
SourceFiles = Annotated[
    list[str] | None,
    Option("--source", metavar="NAME=FILE", help="The records of a source. Can be repeated."),
]
LabelsFile = Annotated[
    str | None, Option("--labels", metavar="FILE", help="Labels that are apart from their events.")
]
Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Report = Annotated[Path | None, Option(metavar="OUT.html", help="Write a report with charts.")]
SaveState = Annotated[
    Path | None, Option(metavar="OUT", help="Save what was learned, for --state or `state import`.")
]
LabelDelay = Annotated[
    str | None, Option(metavar="DELAY", help="Hold each label back: 30m, or 12 (events).")
]
Jobs = Annotated[
    int | None, Option(min=1, max=256, help="The most processes to use. [default: for all cores]")
]

Show: TypeAlias = Callable[[str, float | None], None]

REFRESH_SECONDS = 0.1


def source_files(options: list[str] | None) -> dict[str, str]:
    """Each source's file, from the values of --source."""
    files = {}
    for option in options or ():
        name, _, file = option.partition("=")
        if not name or not file:
            raise UsageError(f"--source is {option!r}; it must be NAME=FILE, as weather=sky.csv")
        if name in files:
            raise UsageError(f"--source names {name!r} twice; give one file for each source")
        files[name] = file
    return files


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class Outputs(ExitStack):
    """Files that are opened before the work, and appear only if the block ends well."""

    def __init__(self, pipeline: Path, *files: str | None) -> None:
        super().__init__()
        self._inputs = [pipeline, *(Path("/dev/stdin" if f == "-" else f) for f in files if f)]
        self._taken: set[Path] = set()
        self.enter_context(sigterm_as_ctrl_c())

    def open(
        self, path: Path | None, keep: Sequence[Path | None] = (), within: ExitStack | None = None
    ) -> BinaryIO | None:
        """`keep` are further inputs. The file appears when the block of `within` ends, if given."""
        from headrace.stream.transport.atomic import write_atomically

        if path is None:
            return None
        if path.resolve() in self._taken:
            raise UsageError(f"{path} is named for two outputs; give each its own file")
        self._taken.add(path.resolve())
        return (within or self).enter_context(write_atomically(path, [*self._inputs, *keep]))


@contextmanager
def progress_bar() -> Iterator[Show]:
    """Gives a function of some words and the share done. Only a terminal is drawn on."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda words, share: None
        return
    # A refreshing thread could hold the terminal's lock at the moment of a fork.
    bar = Progress(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    task, due = bar.add_task("", total=None), 0.0

    def show(words: str, share: float | None) -> None:
        nonlocal due
        if share == 0:
            bar.reset(task)
        bar.update(task, description=words, completed=share, total=None if share is None else 1)
        if time.monotonic() > due:
            bar.refresh()
            due = time.monotonic() + REFRESH_SECONDS

    with bar, ExitStack() as stack:
        for handler in logging.root.handlers:
            if type(handler) is logging.StreamHandler:
                # rich has replaced sys.stderr with a stream that prints above the bar.
                stack.callback(handler.setStream, handler.setStream(sys.stderr))
        yield show


def print_json(results: Any) -> None:
    import msgspec

    echo(msgspec.json.format(msgspec.json.encode(results)))

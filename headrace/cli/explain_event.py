"""`headrace model explain-event`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from headrace.cli.files import (
    DataFile,
    Json,
    LabelsFile,
    PipelineFile,
    SourceFiles,
    print_json,
    source_files,
)

if TYPE_CHECKING:
    from headrace.stream.explain.views import Preview, Value


def explain_event(
    pipeline: PipelineFile,
    file: DataFile,
    id_: Annotated[str, Argument(metavar="ID", help="The id in the event's prediction.")],
    key: Annotated[str | None, Option(help="The event's key, if several use that id.")] = None,
    source: SourceFiles = None,
    labels: LabelsFile = None,
    json: Json = False,
) -> None:
    """Replay a file up to one event, and say why it got its prediction."""
    from headrace.consumers.replay import decision
    from headrace.stream.pipeline.pipeline import Pipeline
    from headrace.stream.transport.merging import open_inputs

    loaded = Pipeline.load(pipeline)
    with open_inputs(file, loaded, source_files(source), labels) as records:
        found = decision.explain_event(loaded, records, id_, key)
    if json:
        print_json(found)
    else:
        print_lines(_lines(found))


def print_lines(lines: Iterable[str]) -> None:
    """Control characters are spelled out, so that data cannot command the terminal."""
    for line in lines:
        print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line))


def _lines(found: "Preview") -> Iterator[str]:
    for name, parts in found.explanations.items():
        answer = found.tasks[name]
        yield f"{name}: {_spelled(answer.prediction)}, by {answer.model}"
        yield f"{parts.base:10.4f}  the mean for {parts.events} recent events"
        for each in parts.features:
            value = "" if each.value is None else f" = {_spelled(each.value)}"
            yield f"{each.contribution:+10.4f}  {each.feature}{value}"
        what = f"probability of {parts.class_}" if parts.class_ else "prediction"
        yield f"{parts.prediction:10.4f}  the {what}"
    yield from (f"note: {each}" for each in found.warnings)


def _spelled(value: "Value") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)

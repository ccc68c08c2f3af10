"""`headrace replay`."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Option

from headrace.cli.files import (
    DataFile,
    Jobs,
    Json,
    LabelDelay,
    LabelsFile,
    Outputs,
    PipelineFile,
    Report,
    SaveState,
    SourceFiles,
    print_json,
    progress_bar,
    source_files,
)
from headrace.stream.errors import UsageError

if TYPE_CHECKING:
    from headrace.consumers.replay.shards import Shards
    from headrace.stream.pipeline.pipeline import Pipeline
    from headrace.stream.transport.files import Records
    from headrace.stream.view import ShardView

log = logging.getLogger(__name__)

SHOWN_REJECTIONS = 3


def replay(
    pipeline_file: PipelineFile,
    file: DataFile,
    source: SourceFiles = None,
    labels: LabelsFile = None,
    json: Json = False,
    predictions: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help="Write each event's prediction.")
    ] = None,
    rejected: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help="Write each rejected record and its reason.")
    ] = None,
    alerts: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help="Write each episode's opening and closing.")
    ] = None,
    report: Report = None,
    label_delay: LabelDelay = None,
    state: Annotated[Path | None, Option(metavar="IN", help="Go on from saved state.")] = None,
    save_state: SaveState = None,
    discard_state: Annotated[
        bool, Option("--discard-state", help="Lose the part of --state that no longer fits.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Predict and learn on a file, as the service would, and score the models."""
    from headrace.consumers.processes import starting_up

    with starting_up():
        from headrace.consumers.replay.shards import Shards
        from headrace.consumers.replay.verdict import failure
        from headrace.stream import snapshot
        from headrace.stream.pipeline.delay import Delay
        from headrace.stream.pipeline.pipeline import Pipeline
        from headrace.stream.transport.merging import open_inputs

    pipeline, sources = Pipeline.load(pipeline_file), source_files(source)
    if alerts and not pipeline.anomalies:
        raise UsageError(
            "--alerts needs an anomaly task, and the pipeline has none; add one under [tasks], "
            "or draft one with `headrace init --anomaly FIELD`"
        )
    shards = Shards(pipeline, Delay.parse(label_delay))
    if save_state:
        snapshot.check(pipeline)
    if state:
        shards.resume(state, discard_state)
    before, skipped = shards.views(), -_skipped(shards)

    with Outputs(pipeline_file, file, labels, *sources.values()) as outputs:
        state_out = outputs.open(save_state)
        # These help to find out why a replay failed, so unlike the state they are kept if it does.
        with ExitStack() as results:
            predictions_out, rejected_out, alerts_out, report_out = (
                outputs.open(path, [state], results)
                for path in (predictions, rejected, alerts, report)
            )
            with open_inputs(file, pipeline, sources, labels) as records:
                read, failed = _fold(
                    shards, records, jobs, predictions_out, rejected_out, alerts_out
                )
            error = failure(shards, before)
            if report_out:
                from headrace.consumers.page.report import write_report

                write_report(report_out, pipeline, shards.in_order(), Path(file).name, error=error)

        views = shards.views()
        events = sum(view.events for view in views) - sum(view.events for view in before)
        _log_counts(pipeline, read, events, skipped + _skipped(shards), failed)
        if before:
            _warn_of_other_shards(before, views)
        if error:
            _print(pipeline, views, json)
            raise error
        if state_out:
            state_out.write(shards.state())
    _print(pipeline, views, json)


def _fold(
    shards: "Shards",
    records: "Records",
    jobs: int | None,
    predictions: BinaryIO | None,
    rejected: BinaryIO | None,
    alerts: BinaryIO | None,
) -> tuple[int, int]:
    """How many records were read, and how many of them rejected."""
    from headrace.consumers.processes import cores
    from headrace.consumers.replay.fold import fold
    from headrace.stream.records import Alert, Prediction, Rejection
    from headrace.stream.wire import encode_all

    # With more processes than cores, the system evens out shards of unequal size.
    jobs = jobs or (2 * cores() if cores() > 1 else 1)
    done = failed = 0
    with (
        progress_bar() as show,
        closing(fold(shards, records, jobs, bool(predictions))) as steps,
    ):
        for batch, outputs in steps:
            rejections = [each for each in outputs if isinstance(each, Rejection)]
            for each in rejections[: max(0, SHOWN_REJECTIONS - failed)]:
                of = "" if each.record.source == "events" else f" of {each.record.source}"
                log.warning("rejected offset %d%s: %s", each.record.offset, of, each.reason)
            if rejected:
                rejected.writelines(line + b"\n" for line in encode_all(rejections))
            if alerts:
                raised = [each for each in outputs if isinstance(each, Alert)]
                alerts.writelines(line + b"\n" for line in encode_all(raised))
            if predictions:
                kept = [each for each in outputs if isinstance(each, Prediction)]
                predictions.write(b"\n".join([*encode_all(kept), b""]))
            done, failed = done + len(batch), failed + len(rejections)
            show(f"{done:,} records, {failed:,} rejected", records.progress)
    if failed > SHOWN_REJECTIONS and not rejected:
        log.warning("%s records were rejected; --rejected FILE keeps them", f"{failed:,}")
    return records.count, failed


def _skipped(shards: "Shards") -> int:
    return sum(shard.health.skipped for shard in shards.in_order())


def _log_counts(pipeline: "Pipeline", read: int, events: int, skipped: int, failed: int) -> None:
    others = "readings, " * bool(pipeline.input.pivot) + "from sources, " * bool(pipeline.sources)
    counts = [
        f"{events:,} events",
        f"{read - events - skipped - failed:,} {others}labels or commands",
    ]
    counts += [f"{skipped:,} skipped"] * bool(skipped) + [f"{failed:,} rejected"]
    log.info("read %s records: %s", f"{read:,}", ", ".join(counts))


def _warn_of_other_shards(before: "list[ShardView]", after: "list[ShardView]") -> None:
    events = {view.partition: view.events for view in before}
    fed = [view.partition for view in after if view.events != events.get(view.partition)]
    if fed and fed != list(events):
        log.warning(
            "the state has the shards %s, and the file has events for %s only",
            list(events),
            fed,
        )


def _print(pipeline: "Pipeline", views: "list[ShardView]", json: bool) -> None:
    from rich.console import Console

    from headrace.consumers.leaderboard import leaderboard
    from headrace.consumers.summary import summarise

    if json:
        print_json(summarise(views))
    else:
        Console().print(leaderboard(pipeline, summarise(views)))

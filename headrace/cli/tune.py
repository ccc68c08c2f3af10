"""`headrace tune`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option, echo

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


def tune(
    pipeline_file: PipelineFile,
    file: DataFile,
    source: SourceFiles = None,
    labels: LabelsFile = None,
    trials: Annotated[
        int | None,
        Option(min=1, max=5000, help="Draw this many points at random. [default: the whole grid]"),
    ] = None,
    seed: Annotated[int, Option(help="For the random draws.")] = 0,
    folds: Annotated[
        int | None,
        Option(min=2, max=100, help="Choose by forward-chaining cross-validation, in this many."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(help="What to choose by; one for each kind of task. [default: mae, log_loss]"),
    ] = None,
    label_delay: LabelDelay = None,
    json: Json = False,
    report: Report = None,
    save_state: SaveState = None,
    jobs: Jobs = None,
) -> None:
    """Search for the settings that predict best on a file, and print that pipeline."""
    from headrace.consumers.processes import cores, starting_up

    with starting_up():
        from rich.console import Console

        from headrace.consumers.page.report import write_report
        from headrace.consumers.tune import tune as search
        from headrace.consumers.tune.tables import tables
        from headrace.stream.pipeline.delay import Delay
        from headrace.stream.pipeline.pipeline import Pipeline
        from headrace.stream.pipeline.write import to_toml
        from headrace.stream.records import Record
        from headrace.stream.transport.merging import open_inputs

    pipeline, sources = Pipeline.load(pipeline_file), source_files(source)
    plan = search.Plan(trials, seed, folds, metric or (), Delay.parse(label_delay), jobs or cores())

    with Outputs(pipeline_file, file, labels, *sources.values()) as outputs:
        state_out, report_out = outputs.open(save_state), outputs.open(report)
        with open_inputs(file, pipeline, sources, labels) as records, progress_bar() as show:

            def read() -> Iterator[Record]:
                for number, record in enumerate(records):
                    if not number % 1000:
                        show("reading", records.progress)
                    yield record

            winner = search.tune(
                pipeline, read(), plan, lambda done, of: show(f"trial {done} of {of}", done / of)
            )
        best = winner.shards.pipeline
        if state_out:
            state_out.write(winner.shards.state())
        results = {
            "split": winner.split,
            "folds": winner.folds,
            "widened": winner.widened,
            "tasks": {tuning.task: tuning for tuning in winner.tunings},
        }
        if report_out:
            write_report(report_out, best, winner.shards.in_order(), Path(file).name, results)

    toml = to_toml(best.to_dict())
    if json:
        print_json(results | {"best": winner.settings, "pipeline": toml})
    else:
        Console(stderr=True).print(tables(winner))
        echo(toml.encode(), nl=False)

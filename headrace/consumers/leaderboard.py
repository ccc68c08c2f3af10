"""A summary for the terminal. Names come from users, so they are `Text`, never markup."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from headrace.consumers.anomalies import anomaly_lines
from headrace.consumers.verdicts import ranked_by, verdict
from headrace.stream.pipeline.horizons import spelled
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.tasks import TaskSpec

# A heading, a metric, and 1 if less is better or -1 if more is.
COLUMNS = {
    "regression": [("MAE", "mae", 1), ("RMSE", "rmse", 1), ("R²", "r2", -1)],
    "classification": [
        ("accuracy", "accuracy", -1),
        ("F1", "f1", -1),
        ("AUC", "roc_auc", -1),
        ("log loss", "log_loss", 1),
    ],
}
TONES = {"good": "bold green", "bad": "bold red", None: "bold"}


def leaderboard(pipeline: Pipeline, summary: Mapping[str, Any]) -> RenderableType:
    """The counts, a table of models for each task, and whatever went wrong."""
    parts: list[RenderableType] = list(_counts(summary))
    for name, task in summary["tasks"].items():
        if task["kind"] == "anomaly":
            parts += ["", _text(name, "bold cyan") + _text("  anomaly", "not bold default dim")]
            parts += [_text(line, "") for line in anomaly_lines(task)]
            continue
        if (spec := pipeline.tasks[name]).name != name:
            parts += _notes(task, f"{name}, ")
            continue
        parts += ["", _title(name, task), _table(task, spec), _verdict(task, spec)]
        if spec.horizons:
            parts += ["", _horizons(pipeline, name, summary)]
        parts += _notes(task)
    for problem in summary["problems"]:
        parts += ["", _text(f"! {problem}", "bold red")]
    return Group(*parts)


def _counts(summary: Mapping[str, Any]) -> Iterator[Text]:
    line = Text.assemble((f"{summary['events']:,}", "bold"), " events, ")
    line.append(f"{summary['rejected']:,} rejected", "yellow" if summary["rejected"] else "")
    yield line.append(f" ({_listed(summary['rejections'])})" if summary["rejected"] else "")
    if labels := _listed(summary["labels"] | {"still awaited": summary["waiting"]}):
        yield _text(f"labels: {labels}", "dim")
    if missing := _listed(summary["missing"]):
        yield _text(f"missing values: {missing}", "dim")


def _title(name: str, task: Mapping[str, Any]) -> Text:
    served = task["served"]["overall"]
    facts = [task["kind"], f"{served['n']:,} scored"]
    if task["positive"] is not None:
        facts.append(f"positive class {task['positive']}")
    if task["threshold"] not in (None, 0.5):
        facts.append(f"threshold {task['threshold']:.3g}")
    if served.get("coverage") is not None:
        facts.append(f"intervals cover {served['coverage']:.1%}")
    if task["drifts"]:
        facts.append(f"{task['drifts']:,} drift{'s' * (task['drifts'] > 1)}")
    return _text(name, "bold cyan") + _text("  " + " · ".join(facts), "not bold default dim")


def _verdict(task: Mapping[str, Any], spec: TaskSpec) -> Text:
    said = verdict(task, spec, "overall")
    return Text.assemble((said.figure, TONES[said.tone]), f" {said.words}")


def _horizons(pipeline: Pipeline, name: str, summary: Mapping[str, Any]) -> Table:
    """What was served at each horizon of a task. Its table of models is the nearest one's."""
    main = ranked_by(pipeline.tasks[name])
    heading = next(c[0] for c in COLUMNS[pipeline.tasks[name].family] if c[1] == main)
    table = _blank("horizon", heading, "coverage")
    table.add_column("champion", overflow="fold")
    table.add_column("against the best baseline")
    for own, spec in pipeline.tasks.items():
        if spec.name == name:
            task = summary["tasks"][own]
            served = task["served"]["overall"]
            coverage = "–" if served.get("coverage") is None else f"{served['coverage']:.1%}"
            figures = spelled(spec.horizon or 0), _number(served[main]), coverage
            said = verdict(task, spec, "overall")
            against = Text.assemble((said.figure, TONES[said.tone]), f"  {said.baseline or ''}")
            table.add_row(*figures, _text(task["champion"] or "", ""), against)
    return table


def _blank(first: str, *figures: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _table(task: Mapping[str, Any], spec: TaskSpec) -> Table:
    """The metric that ranks the models comes first."""
    main = ranked_by(spec)
    columns = [(*column, "overall") for column in COLUMNS[task["kind"]]]
    columns.sort(key=lambda column: column[1] != main)
    _, _, direction, _ = columns[0]
    columns.insert(1, ("recently", main, direction, "rolling"))

    def loss(model: Mapping[str, Any], column: tuple[str, str, int, str]) -> float:
        _, metric, direction, span = column
        return math.inf if model[span][metric] is None else float(model[span][metric] * direction)

    models = sorted(task["models"].items(), key=lambda item: loss(item[1], columns[0]))
    table = _blank("model", *(heading for heading, *_ in columns))
    table.add_column("", style="dim")
    served = [_number(task["served"][span][metric]) for _, metric, _, span in columns]
    table.add_row("served", *served, style="bold")
    best = [min((loss(model, column) for _, model in models), default=0) for column in columns]
    for name, model in models:
        cells = [
            Text(_number(model[c[3]][c[1]]), "green" if loss(model, c) == least < math.inf else "")
            for c, least in zip(columns, best, strict=True)
        ]
        roles = ["champion"] * (name == task["champion"]) + ["baseline"] * (name in spec.baselines)
        roles += [role for role in ("shadow", "outdated") if role in model]
        table.add_row(_text(name, "bold" if "champion" in roles else ""), *cells, ", ".join(roles))
    return table


def _notes(task: Mapping[str, Any], where: str = "") -> Iterator[Text]:
    for name, model in task["models"].items():
        if model["errors"]:
            yield _text(
                f"{where}{name}: {model['errors']:,} errors, last {model['last_error']}", "yellow"
            )


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _number(value: float | None) -> str:
    """Four decimals where they fit, so that a column's points line up.

    >>> [_number(value) for value in (None, 0.5, 12345.678, 3e10, 2e-6)]
    ['–', '0.5000', '12,345.7', '3e+10', '2e-06']
    """
    if value is None:
        return "–"
    if abs(value) >= 1e7 or 0 < abs(value) < 1e-3:
        return f"{value:.3g}"
    return f"{value:,.1f}" if abs(value) >= 1000 else f"{value:.4f}"


def _text(words: str, style: str) -> Text:
    """Control characters are spelled out, so that data cannot command the terminal."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in words), style)

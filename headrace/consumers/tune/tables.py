"""What `tune` found, for a terminal."""

import json
from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from headrace.consumers.tune.search import Tuning, Winner


def tables(winner: Winner) -> RenderableType:
    """The metric against each setting, then the winner's one test."""
    sizes = ", ".join(f"{size:,} {part}" for part, size in winner.split.items())
    folds = f"; validation is in {winner.folds} folds" if winner.folds > 1 else ""
    widened = [Text(winner.widened, style="yellow")] if winner.widened else []
    parts = (part for tuning in winner.tunings for part in _task(tuning))
    return Group(Text(f"Events, split by time: {sizes}{folds}"), *widened, *parts)


def _task(tuning: Tuning) -> Iterator[RenderableType]:
    yield Text(f"\n{tuning.task}: {tuning.metric}", style="bold")
    figures = (Column(name, justify="right") for name in ("already learned", "validation"))
    *names, notes = (Column(name, overflow="fold") for name in ("setting", "value", ""))
    table = _table(*names, *figures, notes)
    for curve in tuning.curves:
        for row, value in enumerate(curve.values):
            best = row == curve.chosen
            apart = (f"{_short(n, tuning.task)}={_value(v)}" for n, v in curve.apart[row].items())
            note = f"with {', '.join(apart)}" if curve.apart[row] else ""
            if curve.chosen is None and value == tuning.best[curve.setting]:
                note = "kept in a tie"
            table.add_row(
                Text("" if row else _short(curve.setting, tuning.task)),
                Text(_value(value)),
                _figure(curve.learned[row]),
                _figure(curve.validation[row], curve.spread[row] if curve.spread else None),
                Text("best" if best else note),
                style="bold" if best else None,
            )
        table.add_section()
    if tuning.curves:
        yield table
        yield Text()
    yield from _outcome(tuning)


def _outcome(tuning: Tuning) -> Iterator[RenderableType]:
    if tuning.tie:
        yield Text("There is no winner: validation cannot tell the trials apart.", style="yellow")
    parts = ("already learned", "validation", "test")
    table = _table(Column(), *(Column(name, justify="right") for name in parts))
    figures = _figure(tuning.learned), _figure(tuning.validation, tuning.spread)
    table.add_row("kept" if tuning.tie else "winner", *figures, _figure(tuning.test), style="bold")
    table.add_row(
        tuning.baseline_name, "", _figure(tuning.baseline_validation), _figure(tuning.baseline)
    )
    yield table
    yield Text(tuning.fit)
    yield from (Text(warning, style="yellow") for warning in tuning.warnings)


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)


def _short(setting: str, task: str) -> str:
    return setting.removeprefix(f"tasks.{task}.").removeprefix("models.")


def _value(value: object) -> str:
    return json.dumps(value, default=str)


def _figure(value: float | None, spread: float | None = None) -> str:
    if value is None:
        return "–"
    return f"{value:#.4g}" if spread is None else f"{value:#.4g} ± {spread:#.2g}"

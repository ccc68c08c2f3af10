"""A survey as text for a person: what each column holds, and what to look at twice."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np

from headrace.stream.events.times import FILETIME, TICKS
from headrace.stream.events.timing import likely_formats, utc
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.horizons import spelled
from headrace.stream.pipeline.infer.arrivals import label_delay
from headrace.stream.pipeline.infer.column import Column
from headrace.stream.pipeline.infer.defaults import ORDERED
from headrace.stream.pipeline.infer.lateness import Lateness
from headrace.stream.pipeline.infer.sample import words
from headrace.stream.pipeline.infer.survey import OTHER_TIME, UNREAD_TIME, Survey
from headrace.stream.pipeline.infer.time_columns import is_named
from headrace.stream.records import Class

CLOCK_WORDS = ("time", "timestamp", "date", "datetime", "ts")


def summary(survey: Survey, notes: Iterable[str] = ()) -> str:
    sample = survey.sample
    table = [("column", "use", "missing", "values")]
    for name, column in survey.columns.items():
        missing = 1 - column.present / len(column.cells)
        share = f"{max(missing, 0.001):.1%}" if missing else ""
        table.append((name[:60], _use(survey, name), share, _values(survey, column)))
    table = [(_printable(a), _printable(b), c, _printable(d)) for a, b, c, d in table]
    name_width, use_width = (max(len(row[at]) for row in table) for at in (0, 1))
    extent = "" if sample.complete else f", sampled from {sample.scanned:,} records"
    notes = [*notes, *_time_notes(survey)]
    notes += [*_notes(survey), *_late_notes(survey)] if survey.choices.predicts else []
    lines = [
        f"{len(sample.rows):,} events{extent}",
        "",
        *(f"{a:{name_width}}  {b:{use_width}}  {c:>7}  {d}".rstrip() for a, b, c, d in table),
        "",
        *(f"note: {_printable(note)}" for note in notes),
    ]
    return "\n".join(lines).rstrip() + "\n"


def _use(survey: Survey, name: str) -> str:
    uses = [f"target, {target.kind}" for target in survey.targets if target.name == name]
    uses = uses * survey.choices.predicts + ["watched"] * (name in survey.choices.watched)
    uses += [
        use for use, each in (("key", survey.key), ("id", survey.id)) if each and each.name == name
    ]
    uses += ["time"] * (name in survey.time)
    uses += [survey.features[name]] if name in survey.features and survey.choices.predicts else []
    return ", ".join(uses) or f"left out: {survey.left_out.get(name, 'not watched')}"


def _values(survey: Survey, column: Column) -> str:
    if column.name in survey.time:
        return f"{utc(np.nanmin(survey.times))} to {utc(np.nanmax(survey.times))} UTC"
    classes = any(t.column is column and t.kind == "classification" for t in survey.targets)
    return column.describe(as_classes=classes or survey.features.get(column.name) == "bool")


def _time_notes(survey: Survey) -> Iterator[str]:
    clock, time = survey.clock, ", ".join(survey.time)
    for name, column in survey.columns.items():
        if survey.left_out.get(name) == OTHER_TIME:
            yield f"{name} is left out as another time; if it is the event's, pass it as --time."
        elif survey.left_out.get(name) == UNREAD_TIME:
            fault = survey.clocks.faults.get(name, repr(column.example))
            yield f"{name} looks like a time and is left out ({fault}); see --time."
        elif not clock and column.type == "number" and _may_be_time(column):
            yield f"{name} is taken for a number; if it is the time, see --time and --time-format."
    if not clock:
        return
    first = clock.columns[0]
    if clock.fields == [first.name] and first.type == "number" and not is_named(first):
        yield f"{time} is taken for the time, by its values; if it is none, --ignore it."
    if clock.format in (TICKS, FILETIME) and not survey.choices.time_format:
        yield f"{time} is read as {clock.format}; if it counts nanoseconds, pass --time-format ns."
    if not survey.choices.timezone and survey.clocks.is_local(clock):
        zone = f"{clock.zone}, as the header says" if clock.zone else "UTC"
        yield f"{time} is read in {zone}; for another zone, pass --timezone."


def _may_be_time(column: Column) -> bool:
    return words(column.name)[-1] in CLOCK_WORDS or None in likely_formats(column.example)


def _notes(survey: Survey) -> Iterator[str]:
    for target in survey.targets:
        if target.name in survey.defaults:
            yield (
                f"every label of {target.name} says yes, and most events have none, so those are "
                "taken to be a no. If that is wrong, remove labels.default."
            )
        elif target.column.distinct == 1 and survey.sample.joined_by:
            yield f"{target.name} has one value; if no other is ever reported, set labels.default."
        elif target.column.distinct == 1:
            yield f"{target.name} has one value in the sample; check its kind (--kind sets it)."
        elif (
            target.kind != "regression" and target.column.is_whole and target.column.known.max() > 1
        ):
            yield f"{target.name} is taken for classes; for a quantity, pass --kind regression."
        for name in survey.features:
            if target.is_given_away(survey.columns[name]):
                yield f"{name} alone tells {target.name}; if it is not known in time, --ignore it."
    for name in (*survey.features, *(target.name for target in survey.targets)):
        column = survey.columns[name]
        if column.type == "number" and column.strays:
            yield (
                f"{name} has {column.strays.total():,} values that are not numbers, such as "
                f"{next(iter(column.strays))[:40]!r}. Their records are rejected; see --missing."
            )
        if column.type == "text" and (spellings := _spellings(column)):
            yield f"{name} has {spellings}, which count as different values."
        if sentinel := _sentinel(column):
            yield f"{name} has {sentinel}; if that means no value, pass --missing={sentinel}."


def _late_notes(survey: Survey) -> Iterator[str]:
    """A forecast's present labels come with its events."""
    for target in () if survey.choices.horizons else survey.targets:
        groups = {survey.key.name if survey.key else "": survey.keys}
        groups |= {n: survey.columns[n].names for n, t in survey.features.items() if t == "id"}
        each = {name: Lateness(target, names, survey.times) for name, names in groups.items()}
        name = max(each, key=lambda name: each[name].persistence(None))
        if each[name].persistence(None) <= ORDERED:
            continue
        usual = label_delay(survey)
        given = usual and (str(usual.events or "") or spelled(round(usual.seconds, 3)))
        late = [
            f"{worth} if labels come {delay}{' events' * delay.isdecimal()} late"
            for delay in ([given] if given else each[name].telling_delays())
            if (worth := each[name].worth(Delay.parse(delay)))
        ]
        yield (
            f"{target.name} follows its recent labels. In the sample, repeating the last one"
            f"{f' of each {name}' * bool(name)} has {', '.join([each[name].worth(None), *late])}. "
            + (
                f"The draft is for {'that delay' if late else f'labels that are {given} late'}."
                if given
                else "If yours come late, pass --label-delay."
            )
        )


def _spellings(column: Column) -> str | None:
    """Two values that only letter case or punctuation tells apart."""
    seen: dict[str, Class] = {}
    for value in column.counts:
        bare = unicodedata.normalize("NFKC", str(value)).casefold().rstrip(".,;")
        if seen.setdefault(bare, value) != value:
            return f"{seen[bare]!r} and {value!r}"
    return None


def _sentinel(column: Column) -> str | None:
    """An extreme of nines, far from every other value."""
    values = np.unique(column.known)
    if column.type != "number" or len(values) < 3:
        return None
    for extreme, rest in ((values[0], values[1:]), (values[-1], values[:-1])):
        far = np.abs(rest - extreme).min() > np.ptp(rest)
        if far and re.fullmatch(r"-?9{2,}(\.9+)?", f"{extreme:.10g}"):
            return f"{extreme:.10g}"
    return None


def _printable(text: str) -> str:
    """A terminal must not obey what a file holds."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)

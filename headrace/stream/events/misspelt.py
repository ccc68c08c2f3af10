"""A record's fields that look like misspellings of the fields that it lacks."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from headrace.stream.errors import nearest
from headrace.stream.events.paths import ABSENT, find, leaves
from headrace.stream.events.values import MAX_TEXT
from headrace.stream.pipeline.pipeline import Pipeline

SEARCHED, SUGGESTED = 50, 3


def misspellings(fields: Mapping[str, Any], wanted: Sequence[str], pipeline: Pipeline) -> list[str]:
    """A sentence for each of the first few that are close to a name that is `wanted`."""
    if not (absent := tuple(name for name in wanted if find(fields, name) is ABSENT)):
        return []
    spec, targets = pipeline.input, (task.target for task in pipeline.tasks.values())
    known = {*pipeline.fields, *targets, spec.id, spec.key, *spec.time_fields}
    known |= {spec.pivot.name, spec.pivot.value} if spec.pivot else set()
    present = islice(leaves(fields, pipeline.limits.nesting), 2 * SEARCHED)
    unknown = tuple(name[:MAX_TEXT] for name, _ in present if name not in known)
    return list(_sentences(unknown, absent[:SEARCHED]))


# A stream of records that are all wrong asks the same thing for each.
@lru_cache(maxsize=64)
def _sentences(unknown: tuple[str, ...], absent: tuple[str, ...]) -> tuple[str, ...]:
    hints = ((name, nearest(name, absent)) for name in unknown)
    sentences = (f"the pipeline has no field {name!r}{hint}" for name, hint in hints if hint)
    return tuple(islice(sentences, SUGGESTED))

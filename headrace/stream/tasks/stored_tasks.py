"""Which stored tasks go on under today's pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace.stream.parking import Changes
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.tasks.settings import change
from headrace.stream.tasks.task import Task


def resume_tasks(
    tasks: Mapping[str, Task],
    stored: dict[str, Any],
    parked: Sequence[dict[str, Any]],
    changes: Changes,
) -> list[str]:
    """Gives the stored tasks that go on, and notes the `changes`. Others may come from `parked`."""
    kept = []
    for name, state in stored.items():
        if why := change(state["settings"], tasks[name].settings() if name in tasks else None):
            changes.parked.append(f"tasks.{name}, with its models and scores: {why}")
            continue
        kept.append(name)
        if state["ensemble"][BASELINE]["fingerprint"] != tasks[name].labels.layout.fingerprint:
            changes.reshaped.append(name)
    for name, task in tasks.items():
        states = [each[name] for each in (stored, *parked) if name in each]
        if same := [each for each in states if not change(each["settings"], task.settings())]:
            said, unreadable = task.resume(same[0], same[1:])
            changes.parked.extend(said if name in kept else ())
            changes.unreadable.extend(unreadable)
    return kept

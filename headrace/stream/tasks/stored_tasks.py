"""Which stored tasks go on under today's pipeline."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace.stream.tasks.settings import change
from headrace.stream.tasks.task import Task


def resume_tasks(
    tasks: Mapping[str, Task], stored: dict[str, Any], parked: Sequence[dict[str, Any]]
) -> tuple[list[str], list[str]]:
    """Gives the stored tasks that go on, and says what does not. Others may come from `parked`."""
    kept, changes = [], []
    for name, state in stored.items():
        if why := change(state["settings"], tasks[name].settings() if name in tasks else None):
            changes.append(f"tasks.{name}, with its models and scores: {why}")
        else:
            kept.append(name)
    for name, task in tasks.items():
        states = [each[name] for each in (stored, *parked) if name in each]
        if same := [each for each in states if not change(each["settings"], task.settings())]:
            said = task.resume(same[0], same[1:])
            changes += said if name in kept else []
    return kept, changes

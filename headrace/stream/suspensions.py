"""Which of a shard's steps and detectors are suspended. A model keeps that in its own status."""

from typing import TYPE_CHECKING, Any

from headrace.stream.extension import Extension
from headrace.stream.records import Command
from headrace.stream.stateful import Stateful

if TYPE_CHECKING:
    from headrace.stream.shard import Shard


def extensions(shard: "Shard") -> list[Extension]:
    """Its steps and detectors, in an order that depends only on the pipeline."""
    parts: list[Any] = [*shard.features.operators.values(), *shard.features.hashers.values()]
    parts += [each for task in shard.tasks.values() for each in task.labels.memories.values()]
    parts += [each for task in shard.anomalies.values() for each in task.parts.values()]
    inner = (getattr(part, "step", part) for part in parts)
    return [each for each in inner if isinstance(each, Extension)]


def unreadable(shard: "Shard") -> list[str]:
    """What a restore has just lost."""
    failed = {each.type: each.unreadable for each in extensions(shard) if each.unreadable}
    return [
        f"what {name} learned, since it cannot be loaded ({why})" for name, why in failed.items()
    ]


class Suspensions(Stateful):
    """`reasons` go by type, and outlast a rollback."""

    kept = ("reasons",)

    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}

    def obey(self, command: Command, shard: "Shard") -> bool:
        """Whether the command was about a step or a detector."""
        if not command.model or command.model not in {each.type for each in extensions(shard)}:
            return False
        if command.action == "suspend":
            self.reasons[command.model] = command.reason or "an operator asked for that"
        else:
            self.reasons.pop(command.model, None)
        self.enforce(shard)
        return True

    def enforce(self, shard: "Shard") -> None:
        """Tell each step and detector, and forget those that have left the pipeline."""
        for each in (present := extensions(shard)):
            each.suspended = self.reasons.get(each.type)
        self.reasons = {each.type: each.suspended for each in present if each.suspended}

    def problems(self) -> list[str]:
        return [
            f"{name} is suspended, since {reason}; once it is mended, run `headrace model resume`"
            for name, reason in self.reasons.items()
        ]

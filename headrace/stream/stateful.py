"""State as plain data, so that a snapshot names none of the project's classes."""

from typing import Any, ClassVar, TypeVar


class Stateful:
    """An object built from the pipeline, then filled from a snapshot.

    The attribute names in `kept` are part of the snapshot format. Each holds another `Stateful`,
    `Parts`, or built-in values and collections, numpy arrays and river's objects. Where an edit of
    the pipeline can lose part of an object's state, it has a `resume` that says what.
    """

    __slots__ = ()
    kept: ClassVar[tuple[str, ...]] = ()

    def state(self) -> dict[str, Any]:
        """What was learned. It shares memory with the object: serialise it before going on."""
        return {name: _state(getattr(self, name)) for name in self.kept}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave. A named part that the state lacks stays cold."""
        for name in self.kept:
            part = getattr(self, name)
            if isinstance(part, Stateful):
                part.restore(state[name])
            elif isinstance(part, Parts):
                for key in part.keys() & state[name].keys():
                    part[key].restore(state[name][key])
            else:
                setattr(self, name, state[name])


Part = TypeVar("Part", bound=Stateful)


class Parts(dict[str, Part]):
    """The stateful parts that a pipeline names."""


def _state(part: Any) -> Any:
    if isinstance(part, Parts):
        return {name: each.state() for name, each in part.items()}
    return part.state() if isinstance(part, Stateful) else part

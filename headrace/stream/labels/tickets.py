"""What is kept of a prediction until its label comes."""

from typing import Any, TypeAlias

import msgspec

from headrace.stream.features.layout import Inputs
from headrace.stream.tasks.step import Step
from headrace.stream.tasks.task import Task

# A list of one item, so that it is plain data and can be sealed where it lies.
Ticket: TypeAlias = list[Any]

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class Tickets:
    """A ticket holds its event's steps until they are played, and from then on bytes.

    Those take a fraction of the objects' memory, and go into a snapshot as they are.
    """

    def __init__(self) -> None:
        self._open: list[Ticket] = []

    def issue(self, steps: dict[Task, Step]) -> Ticket:
        self._open.append([steps])
        return self._open[-1]

    def seal(self) -> None:
        for ticket in self._open:
            rows, said = {}, {}
            for task, step in ticket[0].items():
                rows[task.layout.fingerprint] = step.x.row
                said[task.name] = task.era, step.prediction, step.detail, step.opinions, step.seats
            x = step.x
            ticket[0] = _encode((x.key, x.serial, x.last, x.categories, step.time, rows, said))
        self._open = []

    def redeem(self, ticket: Ticket, tasks: list[Task]) -> list[Step]:
        """The step in which each of these tasks answered."""
        if not isinstance(ticket[0], bytes):
            return [ticket[0][task] for task in tasks]
        key, serial, last, categories, time, rows, said = _decode(ticket[0])
        steps, inputs = [], {}
        for task in tasks:
            layout, row = task.layout, rows.get(task.layout.fingerprint)
            if layout not in inputs:
                x = Inputs(key, serial, last, categories, row)
                inputs[layout] = x if row is None else layout.recall(x)
            # With no row the features were edited meanwhile: this can be scored, but not learned.
            learnable, (era, *guess) = row is not None, said[task.name]
            guess = guess if era == task.era else []
            steps.append(Step(inputs[layout], time, None, None, None, learnable, *guess))
        return steps

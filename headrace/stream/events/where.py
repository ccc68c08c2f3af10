"""Choosing records by the values of their fields."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace.stream.events.fields import Rows, read_column
from headrace.stream.events.values import as_class, plain


class Where:
    """A value matches in any spelling of its class, so 1 is also "1" in a CSV file."""

    def __init__(self, choices: Mapping[str, Sequence[Any]]) -> None:
        self._choices = {name: set(map(_spelling, values)) for name, values in choices.items()}

    def unmet(self, rows: Rows) -> dict[int, bool]:
        """The rows that are not chosen, each with whether it has another value or merely none.

        >>> Where({"name": ["power"]}).unmet([{"name": "power"}, {"name": "cpu"}, {}])
        {1: True, 2: False}
        """
        unmet: dict[int, bool] = {}
        for name, chosen in self._choices.items():
            for row, value in enumerate(read_column(rows, [name], _spelling, {})):
                if value not in chosen:
                    unmet[row] = unmet.get(row) or value is not None
        return unmet


def _spelling(value: Any) -> str | None:
    value = plain(value)
    return None if value is None else str(as_class(value))

"""Showing a column of earlier labels as the share of a class that has a name."""

import re
from typing import NamedTuple

from headrace.stream.records import class_name
from headrace.stream.tasks.objective import Objective

DIFFERENCES = ("change", "gap", "step")
OPPOSITES = {"least": "greatest", "greatest": "least"}


class Shown(NamedTuple):
    """Under `name`, a column's value is `origin` + `sign` × what models read."""

    name: str
    origin: float = 0.0
    sign: float = 1.0


def about_classes(column: str, objective: Objective) -> Shown:
    """A history holds 0 for the class that came first and 1 for any other, which no user can know.

    It is shown as the share of the positive class, or among many classes as that of the first.
    """
    task, classes = objective.task, objective.classes
    parts = re.fullmatch(rf"label ([a-z ]+)\({re.escape(task)}(, .*)", column, re.DOTALL)
    if not parts or not classes:
        return Shown(column)
    word, rest = parts.groups()
    if objective.positive == 1:
        return Shown(f"label {word}({task}={class_name(classes[1])}{rest}")
    name = f"label {OPPOSITES.get(word, word)}({task}={class_name(classes[0])}{rest}"
    return Shown(name, 0.0 if word.endswith(DIFFERENCES) else 1.0, -1.0)

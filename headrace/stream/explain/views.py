"""Explanations as plain data."""

from typing import Literal, TypeAlias

from msgspec import Struct, field

from headrace.stream.records import Prediction

Value: TypeAlias = bool | float | str | None


class Condition(Struct):
    feature: str
    operator: Literal["≤", ">", "<", "≥", "=", "≠"]
    value: float | str

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, str) else f"{self.value:.6g}"
        return f"{self.feature} {self.operator} {value}"

    def implies(self, earlier: "Condition") -> bool:
        """A split divides what reaches it, so it is tighter than those above that point its way."""
        looser = {"=": "≠", "≠": None}.get(self.operator, self.operator)
        return (earlier.feature, earlier.operator) == (self.feature, looser)


class Rule(Struct):
    """A leaf of a tree. Its `value` is the mean of its `labels`, or the share that had `class_`.

    >>> print(Rule([Condition("co2", ">", 712.5)], 0.97, 340, "occupied"))
    if co2 > 712.5 → P(occupied) = 97%, n = 340

    `conditions` is the whole way from the root, by which the page nests rules. The text leaves out
    those that a later one implies.

    >>> path = [("x", ">", 1), ("x", "≤", 9), ("room", "≠", "a"), ("x", ">", 4), ("room", "=", "b")]
    >>> print(Rule([Condition(*each) for each in path], 2.5, 10))
    if x ≤ 9 and x > 4 and room = b → 2.5, n = 10
    """

    conditions: list[Condition]
    value: float
    labels: int
    class_: str | None = field(default=None, name="class")

    def __str__(self) -> str:
        path = self.conditions
        needed = [c for n, c in enumerate(path, 1) if not any(d.implies(c) for d in path[n:])]
        when = f"if {' and '.join(map(str, needed))}" if needed else "always"
        then = (
            f"{self.value:.6g}" if self.class_ is None else f"P({self.class_}) = {self.value:.0%}"
        )
        return f"{when} → {then}, n = {self.labels}"


class Effects(Struct):
    """How far a model's prediction moves, on average, when a feature is taken from another event.

    `features` has the largest first. They were measured on so many `events`.
    """

    model: str
    events: int
    features: dict[str, float]


class Contribution(Struct, omit_defaults=True):
    """`derived` has the values of the columns that come from the feature, such as its lags."""

    feature: str
    value: Value
    contribution: float
    derived: dict[str, float] = {}


class Contributions(Struct, omit_defaults=True):
    """`base` and the contributions of `features`, largest first, add up to `prediction`.

    That is a number, or the probability of `class_`. `base` is its mean over recent `events`.
    """

    prediction: float
    base: float
    events: int
    features: list[Contribution]
    class_: str | None = field(default=None, name="class")


class Preview(Prediction, omit_defaults=True):
    """A prediction that was asked for, with what the event lacked and, by task, the reasons."""

    missing: list[str] = []
    warnings: list[str] = []
    explanations: dict[str, Contributions] = {}

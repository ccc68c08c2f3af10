"""The settings that every model has, and grids of them."""

import itertools
import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import ConfigDict, Field

from headrace.stream import catalogue
from headrace.stream.errors import nearest
from headrace.stream.pipeline.base import Count, Table

if TYPE_CHECKING:
    from headrace.stream.models.model import Context, Model

MAX_GRID = 64
BASELINE = "last_label"
BLEND = "blend"


class ModelSpec(Table):
    """The settings of one type of model, which builds it.

    `adjustable` names the settings that can change under a model that has learned. `family` is
    the only family of tasks that the model suits, if it does not suit all. One that
    is `challenged` gets a fresh copy on trial after a drift. A `shadow` is never served.
    """

    family: ClassVar[str | None] = None
    adjustable: ClassVar[set[str]] = set()
    challenged: ClassVar[bool] = True
    type: str
    shadow: bool = False
    per_key: bool = False
    scale_by_key: bool = False
    stop_after: Count | None = None
    huber: Annotated[float, Field(gt=0)] | None = None

    @property
    def keeps_keys_apart(self) -> bool:
        """Whether the model sees to `per_key` itself, and needs no copy for each key."""
        return False

    def build(self, context: "Context") -> "Model":
        raise NotImplementedError

    def fixed(self) -> dict[str, Any]:
        """The settings that give the model's learned state its meaning."""
        settings = self.model_dump(exclude=self.adjustable | {"shadow"})
        return settings | {"scale_by_key": self.scale_by_key or None}


class Plugin(Table):
    """A river class or a function in a user's file. Keys other than ours are its arguments."""

    model_config = ConfigDict(extra="allow")
    type: str

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def is_plugin(type_: str) -> bool:
    return bool(re.fullmatch(r"river(\.\w+)+|.+\.py:\w+", type_))


def model_spec(table: Any) -> ModelSpec:
    """Validate a model's table against the settings of its type."""
    type_ = table.get("type") if isinstance(table, dict) else None
    if not isinstance(type_, str):
        raise ValueError('it must be a table with a type, such as { type = "knn" }')
    known = catalogue.MODELS
    if type_ not in known and not is_plugin(type_):
        choices = f'; use {", ".join(known)}, "river.module.Class" or "file.py:function"'
        raise ValueError(f"no model has the type {type_!r}{nearest(type_, known) or choices}")
    spec: type[ModelSpec] = catalogue.load(known.get(type_, catalogue.PLUGIN))
    return spec.model_validate(table)


def expand(name: str, table: Any) -> dict[str, Any]:
    """One model for each combination of the settings that are lists.

    >>> expand("s", {"rate": [0.05, 0.3]})
    {'s[rate=0.05]': {'rate': 0.05}, 's[rate=0.3]': {'rate': 0.3}}
    """
    items = table.items() if isinstance(table, dict) else ()
    lists = {key: values for key, values in items if isinstance(values, list)}
    if not lists:
        return {name: table}
    grid = list(itertools.islice(itertools.product(*lists.values()), MAX_GRID + 1))
    if not 0 < len(grid) <= MAX_GRID:
        raise ValueError(f"the lists of {name} must make 1 to {MAX_GRID} combinations")
    points = [dict(zip(lists, values, strict=True)) for values in grid]
    return {
        f"{name}[{','.join(f'{key}={value}' for key, value in point.items())}]": table | point
        for point in points
    }

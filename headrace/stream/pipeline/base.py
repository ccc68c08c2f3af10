"""What every table of the pipeline file has in common."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from headrace.stream.errors import nearest

SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def seconds(duration: object) -> float:
    """Read a duration.

    >>> seconds("1h30m")
    5400.0
    """
    part = r"(\d+(?:\.\d+)?) ?(ms|[smhdw]) ?"
    if not isinstance(duration, str) or not re.fullmatch(f"(?:{part})+", duration):
        raise ValueError('it must be a duration such as "90s", "15m", "6h" or "7d"')
    return sum(float(amount) * SECONDS[unit] for amount, unit in re.findall(part, duration))


Duration = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Count = Annotated[int, Field(ge=1)]


def _share(value: Any) -> Any:
    if isinstance(value, int | float) and not 0 < value < 1:
        raise ValueError("it must be between 0 and 1")
    return value


Share = Annotated[float, BeforeValidator(_share)]


class UnknownKey(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(nearest(key, known) or f"; the keys here are {', '.join(known)}")
        self.key = key


class Table(BaseModel):
    """A table with fixed keys."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config.get("extra") != "allow":
            known = [*{field.alias or name: None for name, field in cls.model_fields.items()}]
            for key in table:
                if key not in known:
                    raise UnknownKey(key, known)
        return table


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", name):
        raise ValueError("it must be 1 to 200 letters, digits, dots, dashes and underscores")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]


def dotted(table: Any) -> Any:
    """TOML reads an unquoted dotted key as nested tables."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = dotted(value).items() if isinstance(value, dict) else None
        flat |= {key: value} if inner is None else {f"{key}.{k}": v for k, v in inner}
    return flat

"""A pipeline's tables as the text of a pipeline file, laid out as a person would."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import tomli_w

Place: TypeAlias = tuple[str, ...]
Comments: TypeAlias = Mapping[Place, str]


def to_toml(document: Mapping[str, Any], comments: Comments | None = None) -> str:
    """A comment stands above a table and beside a key. The one at () opens the file.

    >>> print(to_toml({"features": {"pm2.5": {"lags": [1]}}}, {("features", "pm2.5"): "dust"}))
    [features]
    "pm2.5" = { lags = [1] }  # dust
    <BLANKLINE>
    """
    return "\n".join(_table(document, (), comments or {})).strip() + "\n"


def _table(table: Mapping[str, Any], place: Place, comments: Comments) -> Iterator[str]:
    sections = {key: value for key, value in table.items() if _is_section((*place, key), value)}
    yield from (f"# {line}" for line in textwrap.wrap(comments.get(place, ""), 98))
    if place and (len(sections) < len(table) or not table):
        yield f"[{'.'.join(map(_key, place))}]"
    for key, value in table.items():
        if key not in sections:
            comment = comments.get((*place, key))
            yield f"{_key(key)} = {_value(value)}" + (f"  # {comment}" if comment else "")
    if len(sections) < len(table) or not table:
        yield ""
    for key, value in sections.items():
        yield from _table(value, (*place, key), comments)


def _is_section(place: Place, value: Any) -> bool:
    in_task = place[0] == "tasks" and place[2:] in ((), ("models",))
    return isinstance(value, Mapping) and (len(place) == 1 or in_task or place[:-1] == ("sources",))


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(key)} = {_value(each)}' for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")

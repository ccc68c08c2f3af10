"""A validated pipeline, and the messages for one that is not."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr, ValidationError
from pydantic_core import ErrorDetails

from headrace.stream.errors import PipelineError, nearest
from headrace.stream.events.values import Values
from headrace.stream.inputs import Input
from headrace.stream.pipeline.base import UnknownKey
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.inputs import inputs_of
from headrace.stream.pipeline.models import is_plugin
from headrace.stream.pipeline.schema import Schema
from headrace.stream.pipeline.sources import fields_read, own_fields
from headrace.stream.records import Target


class Pipeline(Schema):
    """A stream and its models. Make one with `load` or `from_dict`."""

    _document: dict[str, Any] = PrivateAttr()
    _folder: Path = PrivateAttr()
    _code: dict[str, bytes] = PrivateAttr()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a pipeline file."""
        try:
            document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise PipelineError(f"{path}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise PipelineError(f"{path} is not a pipeline in UTF-8 TOML: {error}") from error
        if not document:
            raise PipelineError(f"{path} is empty; `headrace init` writes a pipeline")
        return cls.from_dict(document, folder=Path(path).parent, origin=str(path))

    @classmethod
    def from_dict(
        cls,
        document: Mapping[str, Any],
        folder: str | PathLike[str] = ".",
        origin: str = "pipeline",
    ) -> Self:
        """Build from the file's tables. Users' code is looked for in `folder`."""
        document = deepcopy(dict(document))
        try:
            pipeline: Self = cls.model_validate(document)
        except ValidationError as error:
            lines = dict.fromkeys(f"{origin}: {_sentence(each)}" for each in error.errors())
            raise PipelineError("\n".join(lines)) from None
        pipeline._document, pipeline._folder = document, Path(folder).resolve()
        pipeline._code = {file: _source(pipeline.folder / file) for file in _files(document)}
        return pipeline

    def to_dict(self) -> dict[str, Any]:
        """The tables as they were written, to edit and pass to `from_dict`."""
        return deepcopy(self._document)

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def code(self) -> dict[str, bytes]:
        """The files of users' code that the pipeline names, as they were when it was read."""
        return self._code

    @property
    def version(self) -> str:
        """A digest of the tables, in their order, and of users' code. Comments do not count."""
        parts = [json.dumps(self._document, default=str).encode(), *self._code.values()]
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:8]

    @property
    def fields(self) -> dict[str, Feature]:
        """What is read from an event to make its features, and for anomaly tasks."""
        return fields_read(self)

    @property
    def triggers(self) -> list[str]:
        """The names whose reports make a pivot's events: the targets, or else what is watched."""
        watched = [name for spec in self.anomalies.values() for name in spec.fields]
        targets = [task.target for task in self.tasks.values()]
        return targets or [name for name in watched if name in own_fields(self)]

    @property
    def numbers(self) -> list[str]:
        """The fields in `Batch.numbers`: numbers, bools as 0 or 1, and ordinals as ranks."""
        return [name for name, field in self.fields.items() if field.is_numeric]

    @property
    def categories(self) -> list[str]:
        """The fields in `Batch.categories`, whose values are text."""
        return [name for name, field in self.fields.items() if not field.is_numeric]

    @property
    def default_labels(self) -> dict[str, Target]:
        """By task, what `labels.default` gives for it or for its target, read as a label is."""
        given, labels = self.labels.default if self.labels else {}, {}
        for name, task in self.tasks.items():
            if (value := given.get(task.name, given.get(task.target))) is not None:
                try:
                    label = task.objective.reader(task, Values())(value)
                except ValueError:
                    label = None
                if label is None:
                    raise PipelineError(
                        f"labels.default has {value!r}, which is no label for {name}"
                    )
                labels[name] = label
        return labels

    @property
    def events_topic(self) -> str:
        """The first, if there are several."""
        return self.inputs["events"].topics[0]

    @property
    def default_partitions(self) -> int:
        """Keys can later be shared among shards, and one series cannot."""
        return max(4 if self.input.key else 1, self.shards or 1)

    @property
    def labels_topic(self) -> str | None:
        """The topic of labels, if they have one to themselves."""
        return next(iter(self.inputs["labels"].topics), None)

    @property
    def inputs(self) -> dict[str, Input]:
        """By name. Labels have no topic when they come among the events, or only from files."""
        return inputs_of(self.name, self.input, self.labels, self.sources)


def _files(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(type_ := node.get("type"), str) and is_plugin(type_) and ":" in type_:
            yield type_.rpartition(":")[0]
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from _files(item)


def _source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PipelineError(
            f"{path}: {error.strerror}; a path is relative to the pipeline's folder"
        ) from error


def _sentence(error: ErrorDetails) -> str:
    place = [str(part) for part in error["loc"]]
    found, context = error["input"], error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, UnknownKey):
        return f"{'.'.join([*place, cause.key])} is not a known key{cause}"
    where = ".".join(place)
    if error["type"] == "missing":
        return f"{where} is missing"
    rule = str(cause or re.sub(r"^\w+ should", "it must", error["msg"]))
    if error["type"] in ("model_type", "dict_type"):
        rule = "it must be a table"
    elif error["type"] == "list_type":
        rule = "it must be a list, in square brackets"
    if error["type"] == "literal_error":
        rule += nearest(str(found), re.findall(r"'(\w+)'", context["expected"]))
    if isinstance(found, dict):
        return f"{where}: {rule}" if where else rule
    return f"{where} is {json.dumps(found, default=str)}; {rule}"

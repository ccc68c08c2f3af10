"""The code that a pipeline names: river's classes, and users' files."""

import functools
import importlib
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from river.base import Base

from headrace.stream.errors import PipelineError, nearest
from headrace.stream.pipeline.models import is_plugin
from headrace.stream.pipeline.pipeline import Pipeline

# river's own defaults are unseeded, and let a tree grow to 500 MB.
SAFE_DEFAULTS = {"seed": 0, "max_depth": 12}


def user_module(pipeline: Pipeline, file: str) -> ModuleType:
    """A user's file, under a name that shadows nothing and is the same on every machine."""
    name = "headrace_user_" + re.sub(r"\W", "_", file)
    module = sys.modules[name] = _execute(name, pipeline.folder / file, pipeline.code[file])
    return module


@functools.cache
def _execute(name: str, path: Path, source: bytes) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise PipelineError(f"importing {path} raised {describe(error)}") from error
    return module


def resolve(type_: str, pipeline: Pipeline) -> Callable[..., Any]:
    """What "river.module.Class" or "file.py:name" stands for."""
    file, colon, name = type_.rpartition(":")
    if colon:
        module = user_module(pipeline, file)
    else:
        file, _, name = type_.rpartition(".")
        try:
            module = importlib.import_module(file)
        except ImportError as error:
            raise PipelineError(f"{file} cannot be imported: {error}") from error
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        hint = "" if colon else _elsewhere(name)
        raise PipelineError(f"{file} has no {name!r}{hint or nearest(name, vars(module))}")
    if not colon and not (isinstance(found, type) and issubclass(found, Base)):
        raise PipelineError(f"{type_} is not one of river's estimators or their parts")
    return found


def _elsewhere(name: str) -> str:
    """Names the module of river that has a class of this name, if one has."""
    modules = vars(importlib.import_module("river.api")).items()
    homes = [home for home, module in modules if name in getattr(module, "__all__", ())]
    return f'; did you mean "river.{homes[0]}.{name}"?' if homes else ""


def create(type_: str, arguments: dict[str, Any], pipeline: Pipeline) -> Any:
    """Call what `type_` names. An argument that is a table with a type is created in turn."""
    maker = resolve(type_, pipeline)
    parameters = inspect.signature(maker).parameters
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in sorted(arguments.keys() - parameters.keys()):
            raise PipelineError(f"{type_} takes no argument {name!r}{nearest(name, parameters)}")
    given = {name: _argument(value, pipeline) for name, value in arguments.items()}
    if ":" not in type_:
        unset = [name for name, parameter in parameters.items() if parameter.default is None]
        given = {name: value for name, value in SAFE_DEFAULTS.items() if name in unset} | given
    try:
        return maker(**given)
    except Exception as error:
        raise PipelineError(f"{type_} raised {describe(error)}") from error


def _argument(value: Any, pipeline: Pipeline) -> Any:
    if isinstance(value, list):
        return [_argument(item, pipeline) for item in value]
    if isinstance(value, dict) and is_plugin(str(value.get("type"))):
        return create(value["type"], {k: v for k, v in value.items() if k != "type"}, pipeline)
    return value


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]

"""Pickle for river's objects, behind an allow-list: loading runs no code that was not named."""

import importlib
import inspect
import io
import pickle
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from river.exceptions import InconsistentVersionWarning

from headrace.stream import plugins
from headrace.stream.errors import StateError
from headrace.stream.parts import Part
from headrace.stream.pipeline.pipeline import Pipeline

PLAIN = {
    "builtins": {"bool", "complex", "dict", "float", "int", "list", "range", "set", "slice"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "copy": {"deepcopy"},
    "datetime": {"date", "datetime", "timedelta", "timezone"},
    "functools": {"partial"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "numpy.random._mt19937": {"MT19937"},
    "numpy.random._pcg64": {"PCG64"},
    "numpy.random._pickle": {"__bit_generator_ctor", "__generator_ctor", "__randomstate_ctor"},
    "numpy.random.bit_generator": {"SeedSequence", "__pyx_unpickle_SeedSequence"},
    "random": {"Random"},
    "statistics": {"NormalDist"},
}  # fmt: skip
# The parts of river that only compute. The others read files, fetch data or load pickles.
RIVER = {
    *("_river_rust", "active", "anomaly", "bandit", "base", "cluster", "compose", "conf"),
    *("covariance", "drift", "dummy", "ensemble", "facto", "feature_extraction"),
    *("feature_selection", "forest", "imblearn", "linear_model", "metrics", "misc"),
    *("model_selection", "multiclass", "multioutput", "naive_bayes", "neighbors", "optim"),
    *("preprocessing", "proba", "rules", "sketch", "stats", "time_series", "tree", "utils"),
}


def dumps(state: Any, pipeline: Pipeline, owner: str, parts: list[Part] | None = None) -> bytes:
    """Each `Part` that the state holds in a `PickleBuffer` goes into `parts`, not the pickle."""

    def stays(buffer: pickle.PickleBuffer) -> bool:
        if parts is not None and isinstance(part := memoryview(buffer).obj, Part):
            parts.append(part)
            return False
        return True

    # pickle finds a user's class through its module's name, which another pipeline may have taken.
    _user_modules(pipeline)
    try:
        return pickle.dumps(state, protocol=5, buffer_callback=stays)
    except Exception as error:
        raise StateError(f"{owner} cannot be saved: {plugins.describe(error)}") from error


def loads(data: bytes, pipeline: Pipeline, parts: Sequence[Part] = ()) -> Any:
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return _Unpickler(data, pipeline, parts).load()


def _user_modules(pipeline: Pipeline) -> dict[str, ModuleType]:
    modules = [plugins.user_module(pipeline, file) for file in pipeline.code]
    return {module.__name__: module for module in modules}


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, pipeline: Pipeline, parts: Sequence[Part]) -> None:
        super().__init__(io.BytesIO(data), buffers=parts)
        self.users, self.trusted = _user_modules(pipeline), pipeline.trusted_modules

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("builtins", "getattr"):
            return self._method
        if name in PLAIN.get(module, ()):
            return super().find_class(module, name)
        if self._named(module):
            found: Any = self.users.get(module) or importlib.import_module(module)
            for part in name.split("."):
                found = None if part.startswith("__") else getattr(found, part, None)
            # A name can also reach whatever its module has imported.
            if callable(found) and self._named(getattr(found, "__module__", None) or ""):
                return found
        raise pickle.UnpicklingError(
            f"it holds {module}.{name}, which the pipeline does not name; "
            "if a model of yours needs that, add its package to trusted_modules"
        )

    def _named(self, module: str) -> bool:
        package, *parts = module.split(".")
        if package == "river" and parts and parts[0] in RIVER and "datasets" not in parts:
            return True
        trusted = any(f"{module}.".startswith(f"{prefix}.") for prefix in self.trusted)
        return trusted or module in self.users

    def _method(self, owner: Any, name: str) -> Any:
        """pickle keeps a bound method as a call of getattr, which could reach anything."""
        found = None if name.startswith("__") else getattr(owner, name)
        if not inspect.ismethod(found) or not self._named(found.__func__.__module__):
            raise pickle.UnpicklingError(f"it reads the attribute {name!r}, which is not a method")
        return found

"""Models that keep learning on a Kafka stream. Only the names exported here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from headrace.stream.errors import (
    HeadraceError,
    InputError,
    PipelineError,
    StateError,
    UsageError,
    WouldDiscardState,
)

# Imported on first use, so that `headrace --help` does not wait for river and pandas.
_MODULES = {
    "AircoSimulator": "producers.airco",
    "Fleet": "producers.fleet",
    "Learner": "consumers.learner.learner",
    "Replay": "consumers.learner.learner",
    "replay": "consumers.learner.learner",
    "infer": "consumers.learner.infer",
    "write_figures": "consumers.page.document",
    "Pipeline": "stream.pipeline.pipeline",
    "Answer": "stream.records",
    "Prediction": "stream.records",
    "Explanation": "stream.view",
    "Preview": "stream.explain.views",
}

if TYPE_CHECKING:
    from headrace.consumers.learner.infer import infer
    from headrace.consumers.learner.learner import Learner, Replay, replay
    from headrace.consumers.page.document import write_figures
    from headrace.producers.airco import AircoSimulator
    from headrace.producers.fleet import Fleet
    from headrace.stream.explain.views import Preview
    from headrace.stream.pipeline.pipeline import Pipeline
    from headrace.stream.records import Answer, Prediction
    from headrace.stream.view import Explanation
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'headrace' has no attribute {name!r}")
        return getattr(import_module(f"headrace.{_MODULES[name]}"), name)

    def __dir__():
        return __all__


__all__ = [
    "AircoSimulator",
    "Answer",
    "Explanation",
    "Fleet",
    "HeadraceError",
    "InputError",
    "Learner",
    "Pipeline",
    "PipelineError",
    "Prediction",
    "Preview",
    "Replay",
    "StateError",
    "UsageError",
    "WouldDiscardState",
    "infer",
    "replay",
    "write_figures",
]

"""What a step and an anomaly detector share: their code and their objects are not ours."""

import abc
from typing import Any

from headrace.stream import pickling, plugins
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Stateful


class Extension(Stateful, abc.ABC):
    """Commands know it by its `type`. While there is a reason to be `suspended`, it is not called.

    What it has learned is pickled apart, so that one that has left the pipeline is never loaded,
    and one that is `unreadable` costs only itself.
    """

    def __init__(self, type_: str, pipeline: Pipeline) -> None:
        self.type, self._pipeline = type_, pipeline
        self.suspended: str | None = None
        self.unreadable: str | None = None

    @abc.abstractmethod
    def learned(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def take(self, learned: dict[str, Any]) -> None:
        """Go on from what `learned` gave."""

    def state(self) -> dict[str, Any]:
        return {"pickle": pickling.dumps(self.learned(), self._pipeline, self.type)}

    def restore(self, state: dict[str, Any]) -> None:
        try:
            learned = pickling.loads(state["pickle"], self._pipeline)
        except Exception as error:
            self.unreadable = plugins.describe(error)
        else:
            self.unreadable = None
            self.take(learned)


def extension_types(pipeline: Pipeline) -> set[str]:
    detectors = [spec.detector for spec in pipeline.anomalies.values() if spec.detector]
    return {step.type for step in pipeline.transform.steps} | {each.type for each in detectors}

"""A shard's anomaly tasks."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from headrace.stream.anomaly.episodes import Cause
from headrace.stream.batch import Batch
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Answer
from headrace.stream.tasks.settings import change

if TYPE_CHECKING:
    from headrace.stream.anomaly.task import AnomalyTask


class AnomalyTasks(dict[str, "AnomalyTask"]):
    def __init__(self, pipeline: Pipeline) -> None:
        for name in pipeline.anomalies:
            # A pipeline that has none does not wait for the detector to load.
            from headrace.stream.anomaly.task import AnomalyTask

            self[name] = AnomalyTask(name, pipeline)

    def run(
        self, events: Batch, others: Mapping[str, list[Answer]]
    ) -> tuple[dict[str, list[Answer]], dict[int, list[Alert]]]:
        """Each task's answers, and the alerts by the event that they follow."""
        answers: dict[str, list[Answer]] = {}
        alerts: dict[int, list[Alert]] = {}
        for name, task in self.items():
            answers[name], raised = task.run(events, others)
            for row, alert in raised:
                alerts.setdefault(row, []).append(alert)
        return answers, alerts

    def predict(self, event: Batch, others: Mapping[str, list[Answer]]) -> dict[str, list[Answer]]:
        return {name: task.fork(event.keys).run(event, others)[0] for name, task in self.items()}

    def abandon(self, keys: Container[str], events: Batch) -> list[Alert]:
        """Close the episodes of all other keys, as of the last of these events."""
        cause = Cause.of(events, -1)
        return [alert for task in self.values() for alert in task.abandon(keys, cause)]

    def adopt(self, other: Self, known: Container[str]) -> None:
        """Take the `known` keys' normals. One with an episode keeps ours, so that it can close."""
        for name, task in self.items():
            theirs = other[name]
            busy = task.episodes.busy() | theirs.episodes.busy()
            taken = [
                key for key in theirs.parts["detector"].keys if key in known and key not in busy
            ]
            task.retain(busy)
            task.absorb(theirs.fork(taken))

    def resume(self, states: Mapping[str, Any], parked: Sequence[Mapping[str, Any]]) -> list[str]:
        """Restore the tasks that mean the same as they did, or else such `parked` ones.

        Says which cannot go on, and why.
        """
        losses, ended = [], {}
        for name, state in states.items():
            if why := change(state["settings"], self[name].settings() if name in self else None):
                losses.append(f"tasks.{name}, with each key's normal: {why}")
                ended[name] = state["parts"]["episodes"]
        for name, task in self.items():
            stored = [each[name] for each in (states, *parked) if name in each]
            if same := [each for each in stored if not change(each["settings"], task.settings())]:
                task.restore(same[0])
                if same[0] is not states.get(name):
                    _unpark(name, task, closed=bool(states))
        # With no anomaly task left, there is no topic to close an episode on.
        for name, episodes in ended.items() if self else ():
            self.get(name, next(iter(self.values()))).episodes.inherit(name, episodes)
        return losses


def _unpark(name: str, task: "AnomalyTask", closed: bool) -> None:
    """The keys that were in an episode start anew. Another task may have `closed` those since."""
    episodes, stale, busy = task.episodes, task.episodes.open, task.episodes.busy()
    episodes.open, episodes.orphans = {}, [] if closed else [(name, e) for e in stale.values()]
    task.retain({*task.parts["detector"].keys} - busy)

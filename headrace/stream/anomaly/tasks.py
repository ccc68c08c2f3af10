"""A shard's anomaly tasks."""

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any, Self

from headrace.stream.anomaly.episodes import Cause
from headrace.stream.batch import Batch
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Answer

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
            busy = task.episodes.open.keys() | theirs.episodes.open.keys()
            taken = [
                key for key in theirs.parts["detector"].keys if key in known and key not in busy
            ]
            task.retain(busy)
            task.absorb(theirs.fork(taken))

    def resume(self, states: Mapping[str, Any]) -> list[str]:
        """Restore the tasks that mean the same as they did. Says what is lost, and why."""
        losses, ended = [], {}
        for name, state in states.items():
            now = self[name].settings() if name in self else {}
            changed = [key for key, value in state["settings"].items() if now.get(key) != value]
            if now and not changed:
                self[name].restore(state)
            else:
                why = f"{changed[0]} changed" if now else "it is no longer an anomaly task"
                losses.append(f"tasks.{name}, with each key's normal and open episode: {why}")
                ended[name] = state["parts"]["episodes"]
        # With no anomaly task left, there is no topic to close an episode on.
        for name, episodes in ended.items() if self else ():
            self.get(name, next(iter(self.values()))).episodes.inherit(name, episodes)
        return losses

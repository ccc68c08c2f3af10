"""The metrics of anomaly tasks. No label names a key: the topic of alerts does that."""

from headrace.consumers.exporter.scrape import Scope
from headrace.stream.anomaly.signals import KINDS

each_task = Scope(
    "task partition",
    lambda s: (
        ((name, n), task) for n, view in s.shards.items() for name, task in view.anomalies.items()
    ),
)
# A counter that began at 1 would hide its first alert from `increase`.
NONE = dict.fromkeys((*KINDS, "silent", "detector"), 0)

ANOMALIES = [
    each_task("anomaly_open_episodes", "Keys that are in an episode now", lambda task: task.open),
    each_task(
        "anomaly_alerts_total",
        "Episodes opened, by the kind of their first reason",
        lambda task: NONE | task.opened,
        by="kind",
    ),
    each_task(
        "anomaly_events_total", "Events that were in an episode", lambda task: task.anomalous
    ),
    each_task(
        "anomaly_learning_keys", "Keys that are too new to judge", lambda task: task.learning
    ),
    each_task(
        "anomaly_detection_total",
        "With a label, the counts behind precision, recall and time to detection",
        lambda task: task.counts,
        by="part",
    ),
]

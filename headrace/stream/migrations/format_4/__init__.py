"""What a snapshot of format 4 lacks."""

from typing import Any

from headrace.stream.migrations.format_4 import features
from headrace.stream.migrations.format_4.labels import add_lateness
from headrace.stream.migrations.format_4.pauses import keep_pauses_by_key
from headrace.stream.migrations.format_4.repeats import fingerprint_events
from headrace.stream.migrations.format_4.scorers import pickle_scorers_apart
from headrace.stream.migrations.format_4.suspensions import add_suspensions


def from_format_4(state: dict[str, Any]) -> None:
    """Bring a shard's state up to date, in place."""
    pickle_scorers_apart(state)
    add_suspensions(state)
    add_lateness(state)
    keep_pauses_by_key(state)
    features.migrate(state)
    fingerprint_events(state)

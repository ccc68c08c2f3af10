"""What one worker process is to do."""

import threading
from dataclasses import dataclass

from headrace.consumers.host import Host
from headrace.consumers.processes import calm_collector
from headrace.consumers.worker.worker import Worker
from headrace.stream import calls, snapshot
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.transport.kafka.connection import Connection


@dataclass(frozen=True)
class Job:
    """It holds the pipeline as it was read, so a replacement ignores later edits to the file."""

    pipeline: Pipeline
    connection: Connection
    address: str
    partitions: int | None
    session_timeout: float
    discard_state: bool
    model_timeout: float = 30.0

    def work(self, host: Host, stop: threading.Event) -> None:
        """Learn until `stop`. A `HeadraceError` means that starting again would not help."""
        with calls.during("trial"):
            snapshot.check(self.pipeline)
        calm_collector()
        Worker(
            host,
            self.connection,
            partitions=self.partitions,
            discard_state=self.discard_state,
            address=self.address,
            session_timeout=self.session_timeout,
        ).run(stop)

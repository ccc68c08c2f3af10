"""How long a shard's snapshot may take to reach Kafka, going by how long the last ones took."""

from collections.abc import Mapping
from dataclasses import dataclass

from headrace.consumers.worker.live import SNAPSHOT_SHARE
from headrace.consumers.worker.transaction import OVERDUE_SECONDS, TIMEOUT

# A member that commits does not poll, and loses its seat after five minutes.
LONGEST = 240.0


@dataclass
class Upload:
    """It outlasts a restore. One failure is likely an outage, and more mean a slow link.

    The snapshot is then `postponed`, so that the shard goes on, with its journal alone.
    """

    patience: float = 0.0
    _failures: int = 0
    _resumes: float = 0.0
    _problem: str = ""

    def succeeded(self, seconds: float) -> None:
        self.patience, self._failures, self._resumes = min(2 * seconds, LONGEST), 0, 0.0

    def failed(self, size: int, seconds: float, now: float) -> None:
        if seconds >= OVERDUE_SECONDS:
            self.patience = min(max(2 * seconds, self.patience), LONGEST)
            self._failures += 1
            self._resumes = now + SNAPSHOT_SHARE * seconds * (self._failures > 1)
            self._problem = (
                f"Kafka did not take a snapshot of {size / 1e6:,.1f} MB in {seconds:.0f} s, so a "
                "restore has ever more to relearn; use smaller models, more shards or a faster link"
            )

    def postponed(self, now: float) -> bool:
        return now < self._resumes

    def problems(self) -> list[str]:
        return [self._problem] * (self._failures > 1)


def timeout(uploads: Mapping[int, Upload]) -> float:
    """For the broker, which aborts a transaction that is open for longer."""
    return max([TIMEOUT, *(each.patience for each in uploads.values())])

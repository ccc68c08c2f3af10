"""Learned state is lost only when the user has said so."""

import logging
import time
from collections.abc import Sequence

from headrace.consumers.worker.recovered import Recovered
from headrace.stream.errors import WouldDiscardState

log = logging.getLogger(__name__)

# Long enough for workers that start together to take up every shard.
CONSENT_SECONDS = 300.0


class ConsentSpent(WouldDiscardState):
    def __str__(self) -> str:
        listed = "".join(f"\n  - {loss}" for loss in self.losses)
        return (
            f"going on would discard learned state:{listed}\n"
            "--discard-state does not cover this, since it counts only when it is first given. "
            "Undo the change, or stop the workers and run `headrace state discard`."
        )


class Consent:
    """A worker's `--discard-state`. A later loss is one that nobody has seen, so it counts once.

    A shard's logs say whether its last owner had the flag, and then it is spent for that shard.
    """

    def __init__(self, given: bool) -> None:
        self.given, self._ends = given, time.monotonic() + CONSENT_SECONDS

    def check(self, shards: Sequence[Recovered]) -> None:
        losses = [loss for found in shards for loss in found.losses]
        spent = time.monotonic() >= self._ends or any(f.consented for f in shards if f.losses)
        if losses and self.given and spent:
            raise ConsentSpent(losses)
        consent(losses, self.given)


def consent(losses: list[str], discard: bool) -> None:
    """Refuse to go on, unless nothing is lost or the user has agreed."""
    if losses and not discard:
        raise WouldDiscardState(losses)
    for loss in losses:
        log.warning("discarding, as told: %s", loss)

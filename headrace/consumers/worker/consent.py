"""Learned state is lost only when the user has said so."""

import logging
import time

from headrace.stream.errors import WouldDiscardState

log = logging.getLogger(__name__)

# Long enough for workers that start together to take up every shard.
CONSENT_SECONDS = 300.0


class Consent:
    """A worker's `--discard-state`. It lapses, since a later loss is one that nobody has seen."""

    def __init__(self, given: bool) -> None:
        self._ends = time.monotonic() + CONSENT_SECONDS if given else None
        if given:
            log.warning(
                "--discard-state accepts any loss found in the first %g s of every start; "
                "take it off once the workers are ready",
                CONSENT_SECONDS,
            )

    @property
    def holds(self) -> bool:
        return self._ends is not None and time.monotonic() < self._ends


def consent(losses: list[str], discard: bool) -> None:
    """Refuse to go on, unless nothing is lost or the user has agreed."""
    if losses and not discard:
        raise WouldDiscardState(losses)
    for loss in losses:
        log.warning("discarding, as told: %s", loss)

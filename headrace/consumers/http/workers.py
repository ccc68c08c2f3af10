"""The workers of one pipeline, asked as one: those behind this port, and their peers."""

import asyncio
import time
from collections.abc import Sequence

from headrace.consumers.http.peers import Peers
from headrace.consumers.http.questions import Ask, Claim, Find, Finding, Look, Question, Reply
from headrace.stream.errors import HeadraceError
from headrace.stream.view import ShardView

PATIENCE, RETRY_SECONDS = 5.0, 0.2


class Unavailable(HeadraceError):
    """A shard that the answer needs is with no worker that answers."""


class Workers:
    """`patience` is how long a request waits for a shard that is on its way between workers."""

    def __init__(
        self, local: Sequence[Ask], peers: Peers | None = None, patience: float = PATIENCE
    ) -> None:
        self._local, self._peers, self._patience = local, peers, patience

    async def ask_local(self, question: Question) -> list[Reply]:
        """Ask the workers behind this port."""
        return await _gather(self._local, question)

    async def look(self, question: Look) -> list[Reply]:
        """Ask every worker. A shard that two claim, in a handover, counts where it is furthest."""
        asks = [*self._local, *await self._others(fresh=True)]
        replies = await _gather(asks, question)
        views = sorted((v for reply in replies for v in reply.views), key=lambda v: v.events)
        furthest = {view.partition: view for view in views}
        for reply in replies:
            reply.views = [view for view in reply.views if furthest[view.partition] is view]
        return replies

    async def views(self, question: Look) -> list[ShardView]:
        """A view of every shard. Raises `Unavailable` rather than leave one out."""
        deadline = time.monotonic() + self._patience
        while gaps := missing(replies := await self.look(question)):
            if time.monotonic() > deadline:
                raise Unavailable("; ".join(gaps))
            await asyncio.sleep(RETRY_SECONDS)
        return [view for reply in replies for view in reply.views]

    async def find(self, question: Find) -> list[Finding]:
        """Each event's shard. Raises `Unavailable` rather than settle for the wrong one."""
        deadline, fresh = time.monotonic() + self._patience, False
        while True:
            replies = await self._search(question, fresh)
            findings, gaps = _best(question, replies), missing(replies)
            if not gaps or min(finding.claim for finding in findings) >= Claim.KEY:
                return findings
            if time.monotonic() > deadline:
                raise Unavailable("; ".join(gaps))
            await asyncio.sleep(RETRY_SECONDS * fresh)
            fresh = True

    async def _search(self, question: Find, fresh: bool) -> list[Reply]:
        """Stops at claims that none can beat, so a stalled worker delays only its own keys."""
        strongest = [Claim.KEY_AND_HASH] * len(question.records)
        replies: list[Reply] = []

        async def settled_by(asks: Sequence[Ask]) -> bool:
            tasks = [asyncio.ensure_future(ask(question)) for ask in asks]
            for task in asyncio.as_completed(tasks):
                replies.extend(await task)
                claims = [finding.claim for finding in _best(question, replies)]
                if claims == strongest or not missing(replies):
                    return True
            return False

        if not await settled_by(self._local):
            await settled_by(await self._others(fresh))
        return replies

    async def _others(self, fresh: bool) -> Sequence[Ask]:
        return await self._peers.others(fresh) if self._peers else []


def missing(replies: Sequence[Reply]) -> list[str]:
    """Which shards these replies leave out, and why. Nothing if they cover the pipeline."""
    count = max((reply.status.shard_count for reply in replies if reply.status), default=1)
    absent = set(range(count)).difference(*(reply.partitions for reply in replies))
    if not absent:
        return []
    listed = ", ".join(map(str, sorted(absent)))
    causes = [reply.status.not_ready if reply.status else reply.problems[0] for reply in replies]
    return [f"no worker answers for shard {listed}", *dict.fromkeys(filter(None, causes))]


def _best(question: Find, replies: Sequence[Reply]) -> list[Finding]:
    columns = [[Finding()] * len(question.records), *(r.findings for r in replies if r.findings)]
    return [
        max(rivals, key=lambda finding: (finding.claim, -finding.partition))
        for rivals in zip(*columns, strict=True)
    ]


async def _gather(asks: Sequence[Ask], question: Question) -> list[Reply]:
    answers = await asyncio.gather(*(ask(question) for ask in asks))
    return [reply for replies in answers for reply in replies]

"""What the server asks a worker, in this process or another, and how the worker answers."""

import asyncio
import os
import socket
import time
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Literal, TypeAlias
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from headrace.consumers.host import Host, Status
from headrace.consumers.http.ranker import Ranker
from headrace.stream.errors import UsageError
from headrace.stream.explain.shards import preview
from headrace.stream.ownership import shard_of
from headrace.stream.records import Prediction, Record, Rejection
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.partitioner import partition_of
from headrace.stream.view import ShardView

RECORDS_PER_TURN = 8
MAX_EXPLAINED = 20
# Each system call of a request gives up the GIL, and waits this long to get it back from learning.
SWITCH_SECONDS = 0.0005
_rankers: WeakKeyDictionary[Host, Ranker] = WeakKeyDictionary()


class Look(Struct, tag=True):
    """How are the shards doing? "health" gives no views; "charts" gives them in detail."""

    depth: Literal["health", "scores", "charts"]


class Posted(Struct):
    """A valid record from a request. `key` is as decoded."""

    value: bytes
    kafka_key: bytes | None
    timestamp: int
    key: str | None


class Find(Struct, tag=True):
    """Which shard has the best claim to each event, and if `preview`, what does it predict?"""

    records: list[Posted]
    preview: bool = False
    explain: bool = False


Question: TypeAlias = Look | Find


class Claim(IntEnum):
    """Why an event belongs to a shard, weakest first.

    Producers differ in how they partition, so having seen the key counts for more than its hash.
    """

    NONE = 0
    HASH = 1
    KEY = 2
    KEY_AND_HASH = 3


class Finding(Struct):
    """`partition` is the one to write to. `output` is a prediction's JSON, and
    `refusal` is why there is none.
    """

    claim: Claim = Claim.NONE
    partition: int = -1
    output: bytes = b""
    refusal: str | None = None


class Reply(Struct):
    """A worker's answer. One that gave none has no `status`, and says so in `problems`."""

    worker: str
    status: Status | None = None
    partitions: list[int] = []
    problems: list[str] = []
    views: list[ShardView] = []
    findings: list[Finding] = []


Ask: TypeAlias = Callable[[Question], Awaitable[list[Reply]]]
"""Asks one process or port. It does not raise: a failure is a `silence`."""


def worker_name(pid: int) -> str:
    return f"{pid}@{socket.gethostname()}"


def silence(worker: str, why: str = "did not answer in time") -> Reply:
    return Reply(worker, problems=[f"worker {worker} {why}"])


def seconds_for(question: Question) -> float:
    """How long to wait for an answer."""
    if not isinstance(question, Find) or not question.preview:
        return 3
    return 3 + len(question.records) * (2 if question.explain else 1 / 50)


def pack(message: Question | list[Reply]) -> bytes:
    return msgspec.msgpack.encode(message)


unpack_question = msgspec.msgpack.Decoder(Question).decode
unpack_replies = msgspec.msgpack.Decoder(list[Reply]).decode


def in_this_process(host: Host) -> Ask:
    async def ask(question: Question) -> list[Reply]:
        try:
            async with asyncio.timeout(seconds_for(question)):
                return [await asyncio.to_thread(answer, host, question)]
        except TimeoutError:
            return [silence(worker_name(os.getpid()))]

    return ask


def answer(host: Host, question: Question) -> Reply:
    """Takes many short turns, so that learning goes on between them."""
    host.asked = time.monotonic()
    # A copy, made in one step: the worker goes on changing its own.
    status = msgspec.convert(msgspec.to_builtins(host.status), Status)
    reply = Reply(worker_name(os.getpid()), status)
    if isinstance(question, Find):
        held, step = set(range(status.shard_count)), 1 if question.explain else RECORDS_PER_TURN
        for start in range(0, len(question.records), step):
            with host.turn() as shards:
                held &= shards.keys()
                reply.findings += (
                    _find(host, shards, status, posted, question)
                    for posted in question.records[start : start + step]
                )
        reply.partitions = sorted(held)
        return reply
    with host.turn() as shards:
        reply.partitions = sorted(shards)
        in_order = [shards[partition] for partition in reply.partitions]
        reply.problems = [problem for shard in in_order for problem in shard.problems()]
    for shard in in_order if question.depth != "health" else ():
        with host.turn():
            reply.views.append(shard.view(detail=question.depth == "charts"))
    if question.depth == "charts" and reply.views:
        busiest = max(reply.views, key=lambda view: view.events)
        for name, effects in _rankers.setdefault(host, Ranker()).effects(host).items():
            busiest.tasks[name].effects = effects
    return reply


def _find(
    host: Host, shards: dict[int, Shard], status: Status, posted: Posted, question: Find
) -> Finding:
    hashed = partition_of(posted.kafka_key or b"", status.partition_count)
    best, chosen = Finding(), None
    for number, shard in sorted(shards.items()):
        by_hash = shard_of(hashed, status.shard_count) == number
        if posted.key is not None and posted.key in shard.keys:
            claim = Claim.KEY_AND_HASH if by_hash else Claim.KEY
        else:
            claim = Claim.HASH if by_hash else Claim.NONE
        if claim > best.claim:
            known = shard.keys.partitions.get(posted.key or "", hashed)
            # The key may be known from another topic, which has more partitions.
            fits = known < status.partition_count
            best, chosen = Finding(claim, known if fits else number % status.partition_count), shard
    if question.preview and chosen:
        record = Record(
            posted.value, "events", best.partition, -1, posted.kafka_key, posted.timestamp
        )
        # An id that changes with the offset was made from it, and this event is at none.
        batch = host.decoder.decode([record, msgspec.structs.replace(record, offset=0)])
        [output] = chosen.predict(event := batch.take([0]))
        if isinstance(output, Rejection):
            best.refusal = output.reason
        elif isinstance(output, Prediction):
            output.id = output.id if output.id == batch.ids[1] else ""
            try:
                best.output = msgspec.json.encode(preview(chosen, event, output, question.explain))
            except UsageError as error:
                best.refusal = str(error)
    return best

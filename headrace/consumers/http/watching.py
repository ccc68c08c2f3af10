"""The routes that tell how the pipeline is doing."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from fastapi import APIRouter, Response
from msgspec.structs import replace
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from headrace.consumers.editions import differences
from headrace.consumers.exporter.collector import Collector
from headrace.consumers.host import Status
from headrace.consumers.http.questions import Look, Reply
from headrace.consumers.http.schemas import JSON
from headrace.consumers.http.workers import Workers, missing
from headrace.consumers.page.overview import overview
from headrace.consumers.summary import summarise
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.view import ShardView


def probe_routes(pipeline: Pipeline, workers: Workers) -> APIRouter:
    """These need no token, and speak only for the workers behind this port."""
    router = APIRouter(tags=["Probes"])
    scraped: dict[int, tuple[Status, list[ShardView]]] = {}
    scraping = asyncio.Lock()
    collector = Collector(pipeline, scraped.values())

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        async with scraping:
            for worker, reply in enumerate(await workers.ask_local(Look("scores"))):
                # A silent worker keeps its number and its counts, and shows as not ready.
                last = scraped[worker][0] if worker in scraped else Status()
                silent = replace(last, not_ready="silent", partitions={})
                scraped[worker] = reply.status or silent, reply.views
            text = await asyncio.to_thread(generate_latest, collector)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/healthz")
    async def healthz() -> dict[str, bool]:
        """The process is alive."""
        return {"alive": True}

    @router.get("/readyz", responses={503: {"description": "Not ready; `detail` says why"}})
    async def readyz() -> Response:
        """Every worker here is in the group with its shards restored."""
        if reasons := _waits(await workers.ask_local(Look("health"))):
            return _json({"ready": False, "detail": "; ".join(reasons)}, 503)
        return _json({"ready": True})

    return router


def pipeline_routes(
    pipeline: Pipeline,
    workers: Workers,
    drift: Callable[[], None] | None,
    fault: Callable[[], str] | None,
) -> APIRouter:
    """These speak for every worker of the pipeline."""
    router = APIRouter(tags=["Pipeline"])
    demo = {"drifted": False}

    @router.get("/scores", responses={503: {"description": "A shard is out of reach"}})
    async def scores() -> Response:
        """Every task's scores over all shards, as `headrace replay --json` prints them."""
        views = await workers.views(Look("scores"))
        return _json(await asyncio.to_thread(summarise, views))

    @router.get("/status")
    async def status() -> Response:
        """Each worker with its shards, and anything that is wrong."""
        replies = await workers.look(Look("scores"))
        views = sorted((v for reply in replies for v in reply.views), key=lambda v: v.partition)
        problems = list(dict.fromkeys(missing(replies) + _troubles(replies) + differences(views)))
        return _json(
            {
                "pipeline": pipeline.name,
                "ready": not (missing(replies) or _waits(replies)),
                "problems": problems,
                "workers": [_describe(reply) for reply in replies],
            }
        )

    @router.get("/pulse", include_in_schema=False)
    async def pulse() -> Response:
        """Which shards answer. It costs little, so the page asks even when figures are slow."""
        replies = await workers.look(Look("health"))
        statuses = [reply.status for reply in replies if reply.status]
        silent = [reply.problems[0] for reply in replies if reply.status is None]
        return _json(
            {
                "partitions": sorted({number for reply in replies for number in reply.partitions}),
                "partition_count": max((status.shard_count for status in statuses), default=0),
                "not_ready": sorted({status.not_ready for status in statuses if status.not_ready}),
                "silent": missing(replies)[:1] + silent,
                "demo": demo if drift else None,
            }
        )

    @router.get("/overview", include_in_schema=False)
    async def charts(key: str | None = None) -> Response:
        replies = await workers.look(Look("charts"))
        answered = [(reply.status, reply.views) for reply in replies if reply.status]
        return _json(await asyncio.to_thread(overview, pipeline, answered, key))

    if drift is not None:

        @router.post("/drift")
        async def inject_drift() -> dict[str, bool]:
            """Change the simulated occupants' habits. A second call changes them back."""
            drift()
            demo["drifted"] = not demo["drifted"]
            return demo

    if fault is not None:

        @router.post("/fault")
        async def inject_fault() -> dict[str, str]:
            """Break a simulated unit. Each call breaks another, in another way."""
            return {"broken": fault()}

    return router


def _waits(replies: list[Reply]) -> list[str]:
    """Why workers cannot serve. A problem with the data would take all of them out at once."""
    waits = [reply.status.not_ready if reply.status else reply.problems[0] for reply in replies]
    return list(dict.fromkeys(filter(None, waits)))


def _troubles(replies: list[Reply]) -> list[str]:
    problems = [problem for reply in replies for problem in reply.problems]
    return list(dict.fromkeys([*_waits(replies), *problems]))


def _describe(reply: Reply) -> dict[str, Any]:
    partitions = reply.status.partitions if reply.status else {}
    shards = [
        {
            "partition": view.partition,
            "events": view.events,
            "rejected": view.rejected,
            "labels": view.labels,
            "waiting": view.waiting,
            "keys": view.keys,
            "champions": {name: task.champion for name, task in view.tasks.items()},
            **msgspec.to_builtins(partitions.get(view.partition, {})),
        }
        for view in reply.views
    ]
    return {"worker": reply.worker, "problems": _troubles([reply]), "shards": shards}


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type=JSON)

"""The routes that take records: predict, and write events and labels."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from headrace.consumers.http.batch import Posting, read_batch
from headrace.consumers.http.intake import Intake
from headrace.consumers.http.questions import MAX_EXPLAINED, Find
from headrace.consumers.http.schemas import JSON, REFUSALS, event_body, label_body, predictions
from headrace.consumers.http.workers import Workers
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Source
from headrace.stream.transport.kafka.errors import KafkaError

Key = Annotated[
    str | None, Query(description="The records' Kafka key. By default, the key in each record.")
]
Explain = Annotated[bool, Query(description="Add each feature's contribution to each answer.")]


def learning_routes(pipeline: Pipeline, workers: Workers, intake: Intake | None) -> APIRouter:
    router = APIRouter(tags=["Records"], responses=REFUSALS)
    decoder, events_body = Decoder(pipeline), event_body(pipeline)

    @router.post("/predict", openapi_extra=events_body, responses={200: predictions(pipeline)})
    async def predict(request: Request, key: Key = None, explain: Explain = False) -> Response:
        """What the stream would predict now for an event, or for each of an array of them.

        Nothing is learned or remembered, so the events of an array do not see each other.
        """
        batch = await read_batch(request, key, decoder, "events", "events")
        if explain and len(batch.records) > MAX_EXPLAINED:
            raise HTTPException(413, f"at most {MAX_EXPLAINED} events are explained at a time")
        findings = await workers.find(Find(batch.records, preview=True, explain=explain))
        for index, finding in enumerate(findings):
            if finding.refusal:
                raise batch.refusal(index, finding.refusal)
        outputs = b",".join(finding.output for finding in findings)
        return Response(
            b"[%b]" % outputs if batch.is_array or findings[1:] else outputs, media_type=JSON
        )

    @router.post("/events", openapi_extra=events_body)
    async def events(request: Request, key: Key = None) -> dict[str, int]:
        """Write events to the pipeline's topic. The answer comes once Kafka has them all."""
        batch = await read_batch(request, key, decoder, "events", "events")
        return await write(pipeline.events_topic, batch, to_shards=True)

    @router.post("/labels", openapi_extra=label_body(pipeline))
    async def labels(request: Request, key: Key = None) -> dict[str, int]:
        """Write labels to their topic. The answer comes once Kafka has them all."""
        if pipeline.labels is None:
            raise HTTPException(409, "the pipeline has no [labels]; put targets in the events")
        source: Source = "labels" if pipeline.labels_topic else "events"
        batch = await read_batch(request, key, decoder, source, "labels")
        return await write(pipeline.labels_topic or pipeline.events_topic, batch, to_shards=False)

    async def write(topic: str, batch: Posting, to_shards: bool) -> dict[str, int]:
        """An event goes to its key's shard. A label reaches every shard from any partition."""
        if intake is None:
            raise HTTPException(409, "the demo has no Kafka to write to; use `headrace run`")
        partitions: list[int | None] = [None] * len(batch.records)
        if to_shards:
            partitions = [finding.partition for finding in await workers.find(Find(batch.records))]
        try:
            await intake.write(topic, batch.records, partitions)
        except KafkaError as error:
            detail = f"Kafka did not confirm the records, and may have some of them: {error}"
            raise HTTPException(503, detail) from error
        return {"written": len(partitions)}

    return router

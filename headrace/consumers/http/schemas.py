"""The OpenAPI description of a pipeline's bodies. The decoder, not this, decides what is valid."""

from typing import Any

import msgspec

from headrace.consumers.http.batch import MAX_BATCH, MAX_BODY
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Prediction

Schema = dict[str, Any]

JSON = "application/json"
[_PREDICTION], COMPONENTS = msgspec.json.schema_components(
    [Prediction], ref_template="#/components/schemas/{name}"
)
_TYPES = {"number": "number", "bool": "boolean", "category": "string"}


def _one_or_many(schema: Schema) -> Schema:
    many = {"type": "array", "items": schema, "minItems": 1, "maxItems": MAX_BATCH}
    return {"content": {JSON: {"schema": {"oneOf": [schema, many]}}}}


def _refusal(description: str) -> Schema:
    schema = {"type": "object", "properties": {"detail": {"type": "string"}}}
    return {"description": description, "content": {JSON: {"schema": schema}}}


PREDICTIONS = {"description": "As on the predictions topic", **_one_or_many(_PREDICTION)}
REFUSALS: dict[int | str, Schema] = {
    413: _refusal(f"More than {MAX_BODY:,} bytes or {MAX_BATCH:,} records, or a record too large"),
    415: _refusal("The content type is not JSON"),
    422: _refusal("A record is not valid. Nothing was written"),
    503: _refusal("Kafka, or the worker with this key, does not answer"),
}


def event_body(pipeline: Pipeline) -> Schema:
    features = {name: _feature(feature) for name, feature in pipeline.fields.items()}
    return _body(_places(pipeline) | _targets(pipeline) | features)


def label_body(pipeline: Pipeline) -> Schema:
    return _body(_places(pipeline) | _targets(pipeline))


def _body(fields: dict[str, Schema]) -> Schema:
    record = {"type": "object", "properties": fields}
    return {"requestBody": {"required": True, **_one_or_many(record)}}


def _places(pipeline: Pipeline) -> dict[str, Schema]:
    spec = pipeline.input
    time = {"description": "The time. By default, now."}
    if len(spec.time_fields) == 1 and not spec.time_format:
        time |= {"type": "string", "format": "date-time"}
    places = [
        (spec.id, {"type": "string", "description": "Joins a label to its event."}),
        (spec.key, {"type": "string", "description": "The key."}),
        *((name, time) for name in spec.time_fields),
    ]
    return {name: schema for name, schema in places if name}


def _targets(pipeline: Pipeline) -> dict[str, Schema]:
    # Without an example, the docs would offer a made-up target for the models to learn.
    return {
        task.target: {
            "type": ["number", "null"]
            if task.family == "regression"
            else ["string", "integer", "boolean", "null"],
            "description": f"The label of the task {task.name}, if known.",
            "examples": [None],
        }
        for task in pipeline.tasks.values()
    }


def _feature(feature: Feature) -> Schema:
    return {"enum": feature.order} if feature.order else {"type": _TYPES[feature.type]}

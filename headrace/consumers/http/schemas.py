"""The OpenAPI description of a pipeline's bodies. The decoder, not this, decides what is valid."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from headrace.consumers.http.batch import MAX_BATCH, MAX_BODY
from headrace.stream.explain.views import Preview
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Answer, Class, Prediction, class_name

Schema = dict[str, Any]

JSON = "application/json"
[_PREDICTION], COMPONENTS = msgspec.json.schema_components(
    [Preview], ref_template="#/components/schemas/{name}"
)
_SOME_TIME = datetime(2024, 1, 1, tzinfo=UTC)
_TYPES = {"number": "number", "bool": "boolean"}


def _one_or_many(schema: Schema) -> Schema:
    many = {"type": "array", "items": schema, "minItems": 1, "maxItems": MAX_BATCH}
    return {"content": {JSON: {"schema": {"oneOf": [schema, many]}}}}


def _refusal(description: str) -> Schema:
    schema = {"type": "object", "properties": {"detail": {"type": "string"}}}
    return {"description": description, "content": {JSON: {"schema": schema}}}


REFUSALS: dict[int | str, Schema] = {
    413: _refusal(f"More than {MAX_BODY:,} bytes or {MAX_BATCH:,} records, or a record too large"),
    415: _refusal("The content type is not JSON"),
    422: _refusal("A record is not valid. Nothing was written"),
    503: _refusal("Kafka, or the worker with this key, does not answer"),
}


def predictions(pipeline: Pipeline) -> Schema:
    """The answer of /predict, with an example that has the pipeline's own tasks."""
    # Of a task's horizons, the nearest gives the answer, and it comes first.
    nearest = {task.name: task for task in reversed(pipeline.tasks.values())}
    tasks = {name: _answer(task) for name, task in reversed(nearest.items())}
    tasks |= dict.fromkeys(pipeline.anomalies, Answer(False, None, alert=False, score=0.5))
    example = Prediction("", "", _SOME_TIME, 0, -1, tasks)
    answer: Schema = {"description": "As on the predictions topic", **_one_or_many(_PREDICTION)}
    answer["content"][JSON]["example"] = msgspec.to_builtins(example)
    return answer


def _answer(task: TaskSpec) -> Answer:
    model = next(iter(task.models), BASELINE)
    if task.family == "regression":
        answer = Answer(0.0, model, interval=(-1.0, 1.0) if task.interval else None)
    else:
        classes: Sequence[Class] = task.classes or (False, True)
        answer = Answer(classes[0], model, {class_name(c): 1 / len(classes) for c in classes})
    if task.horizon:
        answer.for_ = _SOME_TIME + timedelta(seconds=task.horizon)
    return answer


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
    if feature.order:
        return {"enum": feature.order}
    return {"type": _TYPES.get(feature.type, "string")}

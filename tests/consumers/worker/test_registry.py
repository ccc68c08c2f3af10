import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import avro.io
import avro.schema
from confluent_kafka.schema_registry.avro import AvroDeserializer

from headrace.stream.records import Answer, Forecast, Prediction, Record
from headrace.stream.schemas.predictions import SCHEMA, serialize
from headrace.stream.schemas.schema import header
from headrace.stream.shard import Shard
from tests import serializers
from tests.consumers.worker.rig import level_of, smoothed
from tests.shards import apply
from tests.stream.transport.registry.standin import StandIn


def test_avro_is_learned_from_and_predicted_in(rig, crash, registry):
    rig.edit(output={"format": "avro"})
    rig.create()
    row = serializers.avro(registry, rig.topics.events, serializers.avro_schema({"y": 1.0}))
    rig.send([row({"y": 4.0}), header(999_999) + b"\xff", row({"y": 8.0}), row({"y": 1.0})])
    connection = replace(rig.connection, registry=registry)
    crash(connection=connection)
    deserializer = AvroDeserializer(serializers.client(registry))
    read = serializers.bound(deserializer, rig.topics.predictions)
    answers = [read(each)["tasks"]["y"] for each in rig.raw(rig.topics.predictions)]
    in_json = apply(Shard(rig.pipeline), [Record({"y": y}) for y in (4.0, 8.0, 1.0)])
    expected = [(each.tasks["y"].prediction, each.tasks["y"].model) for each in in_json]
    assert [(each["prediction"], each["model"]) for each in answers] == expected
    assert answers[1]["prediction"] == smoothed(4)
    [rejected] = rig.outputs(rig.topics.rejected)
    assert (rejected["kind"], rejected["value_base64"]) == ("schema", "AAAPQj//")

    # What is relearned must give the journal's digest, in whichever format it would be written.
    rig.edit()
    with rig.worker(connection) as host:
        rig.catch_up(host)
        with host.turn() as shards:
            assert level_of(shards[0]) == smoothed(4, 8, 1)
    assert host.status.digest_mismatches == 0


def test_a_worker_waits_for_the_registry_and_rejects_nothing(rig):
    rig.create()
    rig.send([header(1) + b"\x08", header(1) + b"\x10"])
    with StandIn() as server:
        server.schemas[1], server.status = json.dumps(serializers.avro_schema({"y": 1})), 503
        with rig.worker(replace(rig.connection, registry=server.url)) as host:
            host.wait(lambda: "schema registry" in (host.status.not_ready or ""))
            server.status = None
            rig.catch_up(host)
    assert (rig.level(), rig.outputs(rig.topics.rejected)) == (smoothed(4, 8), [])


def test_every_kind_of_answer_keeps_its_type_in_avro():
    noon = datetime(2024, 3, 1, 12, tzinfo=UTC)
    values = [None, True, 1, 1.0, "1"]
    tasks = {str(n): Answer(value, "m", {"a": 0.5}, (0.0, 2.0)) for n, value in enumerate(values)}
    tasks["ahead"] = Answer(2.0, "m", for_=noon, forecasts=[Forecast(noon, 3.0)])
    data = serialize(5, Prediction("e", "k", noon, 0, 9, tasks))
    reader = avro.io.DatumReader(avro.schema.parse(SCHEMA.text))
    read = reader.read(avro.io.BinaryDecoder(io.BytesIO(data.removeprefix(header(5)))))
    ahead = read["tasks"].pop("ahead")
    assert [repr(each["prediction"]) for each in read["tasks"].values()] == list(map(repr, values))
    assert read["tasks"]["0"]["interval"] == [0, 2]
    assert read["time"] == ahead["for"] == ahead["forecasts"][0]["for"] == noon

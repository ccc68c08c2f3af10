"""Framed records, as Confluent's own serialisers write and register them."""

import json
from datetime import datetime

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

AVRO_TYPES = {
    bool: "boolean",
    int: "long",
    float: "double",
    str: "string",
    datetime: {"type": "long", "logicalType": "timestamp-micros"},
}


def avro_schema(row, optional=()):
    """A record with the fields of this row. Those named in `optional` may be None or left out."""
    fields = [
        {"name": name, "type": ["null", AVRO_TYPES[type(value)]], "default": None}
        if name in optional
        else {"name": name, "type": AVRO_TYPES[type(value)]}
        for name, value in row.items()
    ]
    return {"type": "record", "name": "Row", "fields": fields}


def avro(registry, topic, schema, part="value", references=()):
    """A function from a row to its bytes. The first call registers the schema for the topic."""
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    return bound(AvroSerializer(client(registry), schema), topic, part)


def protobuf(registry, topic, message_class):
    return bound(ProtobufSerializer(message_class, client(registry)), topic)


def message_class(schema, name):
    """What protoc would generate for one message of a compiled schema."""
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(schema.descriptors).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def json_schema(registry, topic, schema):
    return bound(JSONSerializer(json.dumps(schema), client(registry)), topic)


def client(registry):
    return SchemaRegistryClient({"url": registry})


def bound(serializer, topic, part="value"):
    context = SerializationContext(topic, part)
    return lambda value: serializer(value, context)

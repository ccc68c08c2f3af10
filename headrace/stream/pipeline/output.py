"""The table `[output]`."""

from typing import Literal

from headrace.stream.pipeline.base import Table, TopicName


class Output(Table):
    topic: TopicName | None = None
    format: Literal["json", "avro"] = "json"

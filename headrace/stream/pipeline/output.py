"""The table `[output]`."""

from headrace.stream.pipeline.base import Table, TopicName


class Output(Table):
    topic: TopicName | None = None

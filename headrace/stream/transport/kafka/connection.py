"""Where a cluster is, how to talk to it, and which client does."""

import importlib.util
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, TypeAlias, cast, get_args

from headrace.stream.errors import UsageError, nearest
from headrace.stream.records import Source
from headrace.stream.transport.kafka.errors import GiveUp, TryAgain
from headrace.stream.transport.kafka.interface import Admin, Member, Producer, Reader, Writer
from headrace.stream.transport.kafka.tokens.login import Login, login
from headrace.stream.transport.registry.resolver import Resolver
from headrace.stream.transport.registry.schemas import Schemas
from headrace.stream.transport.registry.settings import Settings

Client: TypeAlias = Literal["kafka-python", "confluent-kafka"]
CLIENTS: tuple[Client, ...] = get_args(Client)
OPTION_PREFIX = "HEADRACE_KAFKA_"

# The guarantee rests on these. Most settings have two names, Java's and librdkafka's.
RESERVED = {
    *("bootstrap.servers", "metadata.broker.list", "group.id", "group.instance.id"),
    *("group.protocol", "partition.assignment.strategy", "transactional.id"),
    *("acks", "request.required.acks", "enable.idempotence", "delivery.report.only.error"),
    *("isolation.level", "enable.auto.commit", "auto.offset.reset", "enable.partition.eof"),
}
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(:(?P<port>\d{1,5}))?", re.ASCII)


@dataclass(frozen=True)
class Connection:
    """Makes clients. `options` go by librdkafka's names; `patience` bounds a call, in seconds."""

    broker: str
    client: Client = "kafka-python"
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    patience: float = 10.0
    registry: str | None = field(default=None, repr=False)
    registry_options: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for address in self.broker.split(","):
            match = _ADDRESS.fullmatch(address)
            if not match or not 0 < int(match["port"] or 9092) < 65536:
                raise UsageError(
                    "the broker must be HOST:PORT, or several with commas between, "
                    "as in 127.0.0.1:9092"
                )
        if self.client not in CLIENTS:
            hint = nearest(self.client, CLIENTS)
            raise UsageError(f"the client is {self.client!r}, not {' or '.join(CLIENTS)}{hint}")
        if self.client == "confluent-kafka" and not importlib.util.find_spec("confluent_kafka"):
            raise UsageError("confluent-kafka is not installed: install headrace's confluent extra")
        if reserved := sorted(RESERVED.intersection(self.options)):
            raise UsageError(
                f"the Kafka option {reserved[0]} cannot be set: headrace needs its own"
            )
        Settings(self.registry, self.registry_options)
        self.login  # noqa: B018 (it checks the options)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def resolver(self) -> Resolver:
        """Shared by all of this connection's clients, so that it outlasts each."""
        return Resolver(Schemas(Settings(self.registry, self.registry_options)))

    @cached_property
    def login(self) -> Login:
        """The options as a client takes them, and the tokens that all of the clients share."""
        return login(self.broker, self.options, self.client == "confluent-kafka")

    def admin(self) -> Admin:
        return cast(Admin, self._make("admin", "Admin"))

    def reader(self, sources: Mapping[str, Source] = {}, wait_ms: int = 25) -> Reader:
        """`sources` says what each topic's records are, if not events.

        The broker holds a fetch that finds little for `wait_ms`, and a seek waits behind it.
        """
        self.resolver.schemas.check()
        return cast(Reader, self._make("reader", "Reader", sources, wait_ms))

    def member(
        self, group: str, topics: Collection[str], client_id: str, session_timeout: float = 10.0
    ) -> Member:
        made = self._make("member", "Member", group, topics, client_id, session_timeout)
        return cast(Member, made)

    def writer(self, transactional_id: str, timeout: float = 10.0) -> Writer:
        """Fences earlier writers of that id. The broker aborts a transaction after `timeout`."""
        return cast(Writer, self._make("writer", "Writer", transactional_id, timeout))

    def producer(self) -> Producer:
        return cast(Producer, self._make("producer", "Producer"))

    def unreachable(self, cause: str) -> TryAgain:
        return TryAgain(
            f"no answer from Kafka at {self.broker} ({cause}). Check the address, that the broker "
            "is up, and whether it needs the option security.protocol"
        )

    def session_refused(self) -> GiveUp:
        return GiveUp(
            f"Kafka at {self.broker} refuses the session timeout. Keep --session-timeout between "
            "the broker's group.min.session.timeout.ms and group.max.session.timeout.ms, which are "
            "6 seconds and 30 minutes by default"
        )

    def _make(self, module: str, name: str, *arguments: Any) -> object:
        back_end = "python" if self.client == "kafka-python" else "confluent"
        kind = getattr(importlib.import_module(f"{__package__}.{back_end}.{module}"), name)
        if not (tokens := self.login.tokens):
            return kind(self, *arguments)
        # Asked for here, since a client would hide why it has none.
        token = tokens.get()
        try:
            return kind(self, *arguments)
        except GiveUp as error:
            if tokens.get() is token:
                raise
            # It may have expired on the way.
            raise TryAgain(str(error)) from error

"""What ids stand for, asked once and remembered."""

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.stream.errors import HeadraceError, UsageError
from headrace.stream.schemas.read import reader_of
from headrace.stream.schemas.schema import (
    CACHED_SCHEMAS,
    HEADER_BYTES,
    Framed,
    Schema,
    Unresolved,
    header,
)
from headrace.stream.transport.registry.settings import Settings

if TYPE_CHECKING:
    from headrace.stream.transport.registry.client import Client

# Short, because an id that was junk a moment ago may be the next schema's.
MISS_SECONDS = 2.0
MOST_MISSES = 8


class Schemas:
    """Thread-safe. Raises `TryAgain` when the registry is needed and gives no clear answer."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._known: OrderedDict[int, Schema | Unresolved] = OrderedDict()
        self._missed: dict[int, float] = {}
        self._unanswered: list[int] = []
        self._highest = 0
        self._lock = threading.Lock()
        self.id_for = lru_cache(CACHED_SCHEMAS)(self._register)

    def resolve(self, ids: Counter[int]) -> dict[int, Schema | Unresolved]:
        """Junk has any number of ids, so few of those that the registry lacks are asked about.

        A real id is carried by many records, or follows the last real one, so those go first.
        """
        with self._lock:
            now = time.monotonic()
            self._missed = {n: when for n, when in self._missed.items() if now < when}
            found = {n: self._known[n] for n in ids if n in self._known}
            for schema_id in found:
                self._known.move_to_end(schema_id)
            if new := ids.keys() - found.keys():
                self._ask(sorted(new, key=lambda n: (-ids[n], n)), found)
                self._ask(sorted(new, key=lambda n: abs(n - self._highest)), found)
            return {n: found.get(n) or self._unknown(n) for n in ids}

    def check(self) -> None:
        """Raise if the registry still does not answer what it was last asked."""
        if self._unanswered:
            self.resolve(Counter(self._unanswered))

    def reframed(self, data: Framed, subject: str) -> bytes:
        """The bytes with the id that their schema has here. Junk gets 0, which no schema has."""
        schema_id = self.id_for(subject, data.schema) if isinstance(data.schema, Schema) else 0
        return header(schema_id) + data[HEADER_BYTES:]

    @cached_property
    def _client(self) -> "Client":
        from headrace.stream.transport.registry.client import Client

        return Client(self.settings)

    def _register(self, subject: str, schema: Schema) -> int:
        if not self.settings.urls:
            raise UsageError(f"the schema of {subject} must be registered; pass --registry URL")
        return self._client.register(subject, schema)

    def _ask(self, ids: Iterable[int], found: dict[int, Schema | Unresolved]) -> None:
        misses = 0
        for schema_id in ids:
            if misses == MOST_MISSES:
                return
            if schema_id in found or schema_id in self._missed:
                continue
            self._unanswered = [schema_id]
            schema = self._fetch(schema_id)
            self._unanswered = []
            if schema is None:
                self._missed[schema_id] = time.monotonic() + MISS_SECONDS
                misses += 1
            else:
                found[schema_id] = self._known[schema_id] = schema
                self._highest = max(self._highest, schema_id)
                if len(self._known) > CACHED_SCHEMAS:
                    self._known.popitem(last=False)

    def _fetch(self, schema_id: int) -> Schema | Unresolved | None:
        from headrace.stream.transport.registry.client import NotFound

        try:
            schema = self._client.schema(schema_id)
            if schema.type == "PROTOBUF":
                from headrace.stream.transport.registry.protoc import compiled

                schema = replace(schema, descriptors=compiled(schema))
            reader_of(schema)
        except NotFound:
            return None
        except (HeadraceError, ImportError, MemoryError):
            raise
        except Exception as error:
            # The libraries raise whatever a schema's fault happens to cause.
            return Unresolved(f"schema {schema_id} cannot be used: {str(error)[:500]}")
        return schema

    def _unknown(self, schema_id: int) -> Unresolved:
        return Unresolved(f"the registry has no schema with the id {schema_id}", unknown=True)

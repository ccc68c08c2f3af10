"""The calls that headrace makes to a registry."""

import logging
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from headrace.stream.errors import UsageError
from headrace.stream.schemas.schema import Reference, Schema
from headrace.stream.transport.kafka.errors import GiveUp, TryAgain
from headrace.stream.transport.registry.settings import Settings, variable

T = TypeVar("T")
TIMEOUT = 5.0
MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
# No such subject, version or schema. Any other 404 comes from something that is not a registry.
NOT_FOUND = (40401, 40402, 40403)

logging.getLogger("httpx").setLevel(logging.WARNING)


class NotFound(Exception):
    """The registry answered, and has no such thing."""


class _Link(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class _Stored(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Link] | None = None


class _Id(msgspec.Struct):
    id: int


class _Version(msgspec.Struct):
    version: int


class _Refusal(msgspec.Struct):
    error_code: int = 0
    message: str | None = None


class Client:
    """Raises `TryAgain` unless the registry gives a clear answer."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._urls = settings, list(settings.urls)
        self._http = httpx.Client(
            auth=settings.login,
            verify=settings.tls(),
            timeout=TIMEOUT,
            headers={"Accept": f"{MEDIA_TYPE}, application/json", "Content-Type": MEDIA_TYPE},
        )

    def schema(self, schema_id: int) -> Schema:
        """Raises `NotFound`, or `ValueError` if its references cannot be followed."""
        return self._linked(self._call(f"/schemas/ids/{schema_id}", _Stored), {})

    def register(self, subject: str, schema: Schema) -> int:
        """The schema's id. One that is there already needs no permission to write."""
        return self._registered(subject, self._body(schema, {}))

    def _linked(self, stored: _Stored, seen: dict[_Link, Reference | None]) -> Schema:
        references = []
        for link in stored.references or ():
            if link not in seen:
                seen[link] = None
                # A version that was deleted softly is still what older records were written with.
                path = f"{_subject(link.subject)}/versions/{link.version}?deleted=true"
                try:
                    inner = self._linked(self._call(path, _Stored), seen)
                except NotFound:
                    raise ValueError(f"its reference {link.subject} is gone") from None
                seen[link] = Reference(link.name, link.subject, inner)
            if (reference := seen[link]) is None:
                raise ValueError(f"its reference {link.subject} refers to itself")
            references.append(reference)
        return Schema(stored.schema_type or _type_of(stored.schema), stored.schema, (*references,))

    def _body(self, schema: Schema, links: dict[Reference, _Link]) -> _Stored:
        for each in schema.references:
            if each not in links:
                self._registered(each.subject, body := self._body(each.schema, links))
                version = self._call(_subject(each.subject), _Version, body).version
                links[each] = _Link(each.name, each.subject, version)
        return _Stored(schema.text, schema.type, [links[each] for each in schema.references])

    def _registered(self, subject: str, body: _Stored) -> int:
        try:
            return self._call(_subject(subject), _Id, body).id
        except NotFound:
            return self._call(f"{_subject(subject)}/versions", _Id, body).id

    def _call(self, path: str, kind: type[T], body: _Stored | None = None) -> T:
        for _ in self._urls[1:]:
            try:
                return self._ask(self._urls[0], path, kind, body)
            except TryAgain:
                self._urls.append(self._urls.pop(0))
        return self._ask(self._urls[0], path, kind, body)

    def _ask(self, url: str, path: str, kind: type[T], body: _Stored | None) -> T:
        registry = f"the schema registry at {url}"
        try:
            answer = self._http.request(
                "POST" if body else "GET",
                url + path,
                content=msgspec.json.encode(body) if body else None,
                headers=self._settings.headers(),
            )
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UsageError) as error:
            raise TryAgain(
                f"no answer from {registry} ({str(error) or type(error).__name__}). Check the "
                "address, that the registry is up, and its ssl options"
            ) from None
        status = answer.status_code
        if answer.is_success and (found := _decoded(answer, kind)):
            return found
        refusal = _decoded(answer, _Refusal) or _Refusal()
        if status == 404 and refusal.error_code in NOT_FOUND:
            raise NotFound
        if status in (401, 403):
            raise TryAgain(
                f"{registry} refuses {path} (HTTP {status}). Check {variable('username')} and "
                f"{variable('password')}, or {variable('token')}, and what they may do"
            )
        if body and status in (400, 409, 422):
            raise GiveUp(
                f"{registry} does not take a schema at {path}: {(refusal.message or '')[:500]}. "
                "Use another topic, or change the subject's compatibility"
            )
        if status >= 500 or status in (408, 429):
            raise TryAgain(f"{registry} is not in service (HTTP {status})")
        raise TryAgain(
            f"{url} does not answer like a schema registry (HTTP {status}). Check the URL's path; "
            "Apicurio's ends in /apis/ccompat/v6 or v7"
        )


def _subject(name: str) -> str:
    return f"/subjects/{quote(name, safe='')}"


def _decoded(answer: httpx.Response, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(answer.content, type=kind)
    except ValueError:
        return None


def _type_of(text: str) -> str:
    """Confluent leaves out the type of Avro only. Apicurio leaves out others too."""
    try:
        node: Any = msgspec.json.decode(text)
    except ValueError:
        return "PROTOBUF"
    described = isinstance(node, dict) and (node.get("type") == "object" or "$schema" in node)
    return "JSON" if described else "AVRO"

"""The options of every command that talks to Kafka."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headrace.stream.errors import UsageError

if TYPE_CHECKING:
    from headrace.stream.transport.kafka.connection import Connection

_BROKER = typer.Option(
    "--broker", envvar="HEADRACE_BROKER", metavar="HOST:PORT", help="Kafka's bootstrap servers."
)
Broker = Annotated[str, _BROKER]
OptionalBroker = Annotated[str | None, _BROKER]
Client = Annotated[
    str,
    typer.Option(
        "--client",
        envvar="HEADRACE_CLIENT",
        metavar="NAME",
        help="kafka-python, or confluent-kafka, which is faster and an extra.",
    ),
]
KafkaOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--kafka-option",
        metavar="NAME=VALUE",
        help="A client setting, such as security.protocol=SSL. Repeatable. "
        "HEADRACE_KAFKA_SECURITY_PROTOCOL=SSL does the same.",
    ),
]
Registry = Annotated[
    str | None,
    typer.Option(
        "--registry",
        envvar="HEADRACE_REGISTRY",
        metavar="URL",
        help="A schema registry, for Avro, Protobuf and JSON behind a schema's id.",
    ),
]

_SECRET = re.compile(r".*(password|passphrase|secret|key\.pem|oauthbearer\.config|registry\.token)")
_OF_REGISTRY = "registry."
# Kubernetes sets these for a service named headrace-kafka or headrace-registry.
_NOT_OURS = re.compile(r"(port|service)(\..*)?")


def connect(
    broker: str, client: str, options: list[str] | None, registry: str | None = None
) -> "Connection":
    """Settings on the command line override those in the environment."""
    from headrace.stream.transport.kafka.connection import OPTION_PREFIX, Connection
    from headrace.stream.transport.registry.settings import VARIABLE_PREFIX, variable

    if registry and "@" in registry and registry != os.environ.get("HEADRACE_REGISTRY"):
        raise UsageError(
            "--registry holds a password, and anyone on this machine can read a command line. "
            f"Set {variable('username')} and {variable('password')}"
        )
    settings = _environment(OPTION_PREFIX)
    settings |= {_OF_REGISTRY + n: value for n, value in _environment(VARIABLE_PREFIX).items()}
    for option in options or []:
        name, equals, value = option.partition("=")
        if not equals:
            raise UsageError("--kafka-option takes NAME=VALUE, as in security.protocol=SSL")
        if _SECRET.fullmatch(name := _dotted(name)):
            prefix = "HEADRACE_" if name.startswith(_OF_REGISTRY) else OPTION_PREFIX
            raise UsageError(
                f"{name} is a secret, and anyone on this machine can read a command line. "
                f"Set {prefix}{name.upper().replace('.', '_')}, or pass {name}.file=PATH"
            )
        settings[name] = value
    for name in list(settings):
        secret, _, suffix = name.rpartition(".")
        # The registry's client reads a token's file itself, for each call.
        if suffix == "file" and _SECRET.fullmatch(secret) and secret != "registry.token":
            settings[secret] = _read_secret(name, settings.pop(name))
    theirs = [name for name in settings if name.startswith(_OF_REGISTRY)]
    access = {name.removeprefix(_OF_REGISTRY): settings.pop(name) for name in theirs}
    return Connection(broker, client, settings, registry=registry, registry_options=access)  # type: ignore[arg-type]


def _environment(prefix: str) -> dict[str, str]:
    settings = {
        _dotted(name.removeprefix(prefix)): value
        for name, value in os.environ.items()
        if name.startswith(prefix)
    }
    return {name: value for name, value in settings.items() if not _NOT_OURS.fullmatch(name)}


def _dotted(name: str) -> str:
    return name.strip().lower().replace("_", ".")


def _read_secret(name: str, path: str) -> str:
    try:
        return Path(path).read_text().rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        # Not the path: it may be the secret itself, put there by mistake.
        cause = error.strerror if isinstance(error, OSError) else "it is not text"
        raise UsageError(f"cannot read the file that {name} names: {cause}") from None

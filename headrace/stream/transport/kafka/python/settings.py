"""Users' options, which go by librdkafka's names, as kafka-python's settings."""

import ssl
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from headrace.stream.errors import UsageError, nearest

_DEFAULTS = {
    **KafkaAdminClient.DEFAULT_CONFIG,
    **KafkaConsumer.DEFAULT_CONFIG,
    **KafkaProducer.DEFAULT_CONFIG,
}
_NAMES = {
    **{name.replace("_", "."): name for name in _DEFAULTS},
    "message.max.bytes": "max_request_size",
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
    "ssl.endpoint.identification.algorithm": "ssl_check_hostname",
}
_SWITCHES = {"true": True, "https": True, "false": False, "none": False}
_CHOICES = {
    # The client takes a protocol that it does not know for plain text.
    "security_protocol": ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
    "sasl_mechanism": (
        *("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"),
        *("OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"),
    ),
}


def translate(options: Mapping[str, str]) -> dict[str, Any]:
    """Raises `UsageError` for what the client would retry in silence."""
    settings = dict(_translate(*option) for option in options.items())
    protocol, mechanism = settings.get("security_protocol", ""), settings.get("sasl_mechanism", "")
    if protocol.startswith("SASL") and not mechanism:
        raise UsageError(f"security.protocol={protocol} needs the option sasl.mechanism")
    login = {"sasl_plain_username", "sasl_plain_password"}
    if mechanism.startswith(("PLAIN", "SCRAM")) and not login <= settings.keys():
        raise UsageError(f"sasl.mechanism={mechanism} needs sasl.username and sasl.password")
    if mechanism == "GSSAPI" and not (find_spec("gssapi") or find_spec("sspi")):
        raise UsageError("sasl.mechanism=GSSAPI needs the package gssapi, which is not installed")
    if protocol.endswith("SSL"):
        # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
        settings.setdefault("ssl_password", "")
        try:
            _load_certificates(settings)
        except OSError as error:
            raise UsageError(
                "cannot load ssl.ca.location, ssl.certificate.location or ssl.key.location: "
                f"{error.strerror}"
            ) from error
    return settings


def _load_certificates(settings: Mapping[str, Any]) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authorities := settings.get("ssl_cafile"):
        context.load_verify_locations(authorities)
    if certificate := settings.get("ssl_certfile"):
        context.load_cert_chain(certificate, settings.get("ssl_keyfile"), settings["ssl_password"])


def _translate(option: str, text: str) -> tuple[str, Any]:
    if option not in _NAMES:
        hint = nearest(option, _NAMES) or "; it may need --client confluent-kafka"
        raise UsageError(f"kafka-python has no option {option}{hint}")
    name = _NAMES[option]
    try:
        if isinstance(_DEFAULTS[name], bool):
            return name, _SWITCHES[text.lower()]
        if isinstance(_DEFAULTS[name], int | float) or name.endswith("_bytes"):
            return name, int(text)
    except (KeyError, ValueError):
        raise UsageError(f"the Kafka option {option} cannot be {text!r}") from None
    if name in _CHOICES:
        if text.upper() not in _CHOICES[name]:
            raise UsageError(f"{option} is {text!r}; it can be {', '.join(_CHOICES[name])}")
        return name, text.upper()
    return name, None if (name, text) == ("compression_type", "none") else text

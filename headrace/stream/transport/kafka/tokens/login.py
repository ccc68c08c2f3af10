"""Which of a user's options call for tokens, and what is left of them for the client."""

from collections.abc import Mapping
from typing import NamedTuple

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.tokens import msk, oauth
from headrace.stream.transport.kafka.tokens.cache import TokenCache

MECHANISM = ("sasl.mechanism", "sasl.mechanisms")
METHOD = "sasl.oauthbearer.method"


class Login(NamedTuple):
    options: Mapping[str, str]
    tokens: TokenCache | None = None

    @property
    def expires(self) -> bool:
        """Whether it is by token, whoever gets them."""
        return _mechanism(self.options) == "OAUTHBEARER"


def login(broker: str, options: Mapping[str, str], librdkafka: bool) -> Login:
    """Raises `UsageError`. No token is asked for yet."""
    mechanism = _mechanism(options)
    protocol = options.get("security.protocol", "").upper()
    if mechanism == "AWS_MSK_IAM":
        if protocol != "SASL_SSL":
            raise UsageError("sasl.mechanism=AWS_MSK_IAM needs security.protocol=SASL_SSL")
        tokens = msk.tokens(broker)
    elif mechanism != "OAUTHBEARER" or (librdkafka and _are_librdkafkas_own(options)):
        return Login(options)
    elif not protocol.startswith("SASL"):
        raise UsageError("sasl.mechanism=OAUTHBEARER needs security.protocol=SASL_SSL")
    else:
        tokens = oauth.tokens(options)
    used = {*MECHANISM, METHOD, *oauth.OPTIONS}
    rest = {name: value for name, value in options.items() if name not in used}
    return Login(rest | {"sasl.mechanism": "OAUTHBEARER"}, tokens)


def _mechanism(options: Mapping[str, str]) -> str:
    return next((options[name].upper() for name in MECHANISM if name in options), "")


def _are_librdkafkas_own(options: Mapping[str, str]) -> bool:
    """Its `METHOD` has more ways to get a token, such as a signed assertion."""
    return any("oauthbearer" in name for name in options.keys() - oauth.OPTIONS)

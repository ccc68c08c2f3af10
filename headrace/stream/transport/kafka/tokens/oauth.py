"""Tokens from an OAuth 2.0 server, for a client's id and secret."""

import re
import ssl
import time
from collections.abc import Mapping
from typing import Annotated

import httpx
import msgspec

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.errors import GiveUp, TryAgain
from headrace.stream.transport.kafka.tokens.cache import Token, TokenCache

URL = "sasl.oauthbearer.token.endpoint.url"
ID, SECRET = "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.secret"
SCOPE, EXTENSIONS = "sasl.oauthbearer.scope", "sasl.oauthbearer.extensions"
AUTHORITIES = "https.ca.location"
OPTIONS = (URL, ID, SECRET, SCOPE, EXTENSIONS, AUTHORITIES)
TIMEOUT = 5.0
# The standard's codes. Nothing else of a refusal is shown, since it may quote the secret.
_CODES = re.compile(r"\b(invalid_(request|client|grant|scope)|unauthorized_client)\b")
_EXTENSION = re.compile(r"([A-Za-z]+)=([ -~]+)")


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: Annotated[float, msgspec.Meta(gt=0, lt=1e10)] = 60.0


def tokens(options: Mapping[str, str]) -> TokenCache:
    if missing := [name for name in (URL, ID, SECRET) if not options.get(name)]:
        raise UsageError(f"sasl.mechanism=OAUTHBEARER needs {' and '.join(missing)}")
    url, login = _url(options[URL]), (options[ID], options[SECRET])
    server = f"the token endpoint at {url.netloc.decode()}"
    form = {"grant_type": "client_credentials"}
    form |= {"scope": options[SCOPE]} if SCOPE in options else {}
    try:
        tls = ssl.create_default_context(cafile=options.get(AUTHORITIES))
    except OSError as error:
        raise UsageError(f"cannot load {AUTHORITIES}: {error.strerror}") from None

    def issue() -> Token:
        asked = time.time()
        try:
            answer = httpx.post(url, data=form, auth=login, verify=tls, timeout=TIMEOUT)
        except httpx.HTTPError as error:
            cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise TryAgain(f"no answer from {server} ({cause})") from None
        if (status := answer.status_code) >= 500 or status in (408, 429):
            raise TryAgain(f"{server} answers {status}")
        if not answer.is_success:
            code = f" {found[0]}" if (found := _CODES.search(answer.text)) else ""
            raise GiveUp(f"{server} refuses with {status}{code}. Check sasl.oauthbearer.*")
        try:
            grant = msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except (msgspec.DecodeError, UnicodeError):
            raise GiveUp(f"{server} gives no usable access_token. Check {URL}") from None
        return Token(grant.access_token, asked + grant.expires_in)

    return TokenCache(issue, _extensions(options.get(EXTENSIONS, "")))


def _url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise UsageError(f"{URL} must be a URL with no password, as in https://example.com/token")
    return url


def _extensions(text: str) -> dict[str, str]:
    pairs = [_EXTENSION.fullmatch(each.strip()) for each in text.split(",") if each]
    if not all(pairs):
        raise UsageError(f"{EXTENSIONS} must be NAME=VALUE, or several with commas between")
    return {pair[1]: pair[2] for pair in pairs if pair}

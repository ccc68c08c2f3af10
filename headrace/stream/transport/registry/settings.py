"""Where a registry is, and how to be let in."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from headrace.stream.errors import UsageError, nearest

VARIABLE_PREFIX = "HEADRACE_REGISTRY_"
OPTIONS = (
    *("username", "password", "token", "token.file", "unreadable"),
    *("ssl.ca.location", "ssl.certificate.location", "ssl.key.location", "ssl.key.password"),
)


def variable(option: str) -> str:
    return VARIABLE_PREFIX + option.upper().replace(".", "_")


class Settings:
    """Raises `UsageError`. `urls` hold no password, so they may be shown."""

    def __init__(self, urls: str | None, options: Mapping[str, str]) -> None:
        self._options = options = dict(options)
        for name in options.keys() - OPTIONS:
            raise UsageError(f"the registry has no option {name}{nearest(name, OPTIONS)}")
        self.urls = [self._bare(url.strip()) for url in urls.split(",")] if urls else []
        if options.get("unreadable", "wait") not in ("wait", "reject"):
            raise UsageError(f"{variable('unreadable')} must be wait or reject")
        self.waits = options.get("unreadable") != "reject"
        if ("username" in options) != ("password" in options):
            raise UsageError(f"{variable('username')} and {variable('password')} go together")
        if "username" in options and options.keys() & {"token", "token.file"}:
            raise UsageError("the registry takes either a username and a password, or a token")
        self.login = (options["username"], options["password"]) if "username" in options else None
        if any(name.startswith("ssl.") for name in options):
            if any(url.startswith("http:") for url in self.urls):
                raise UsageError("the registry has ssl options, so its URL must start with https")
            self.tls()
        self.headers()

    def headers(self) -> dict[str, str]:
        """A token's file is read each time, since tokens are replaced while a worker runs."""
        token = self._options.get("token")
        if path := self._options.get("token.file"):
            try:
                token = Path(path).read_text(errors="replace")
            except OSError as error:
                raise UsageError(f"cannot read the registry's token: {error.strerror}") from None
        if token is None:
            return {}
        if not ((token := token.strip()).isascii() and token.isprintable() and token):
            raise UsageError("the registry's token must be one line of ASCII")
        return {"Authorization": f"Bearer {token}"}

    def tls(self) -> ssl.SSLContext:
        get = self._options.get
        try:
            context = ssl.create_default_context(cafile=get("ssl.ca.location"))
            if certificate := get("ssl.certificate.location"):
                # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
                password = get("ssl.key.password", "")
                context.load_cert_chain(certificate, get("ssl.key.location"), password)
        except OSError as error:
            raise UsageError(
                "cannot load the registry's ssl.ca.location, ssl.certificate.location or "
                f"ssl.key.location: {error.strerror}"
            ) from None
        return context

    def _bare(self, url: str) -> str:
        try:
            parts = urlsplit(url)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound or parts.query or parts.fragment or "@" in parts.path:
            raise UsageError("the registry must be a URL, as in http://127.0.0.1:8081")
        if parts.username:
            self._options.setdefault("username", unquote(parts.username))
            self._options.setdefault("password", unquote(parts.password or ""))
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

"""What every request passes first: the token, and the checks that keep other sites out."""

import re
from typing import TypeAlias

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headrace.consumers.http.access import Access

OPEN = ("/metrics", "/healthz", "/readyz")
ASSETS = "/static/"  # the package's own files, the same for every user
HEADERS = {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    b"cross-origin-resource-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}

Shells: TypeAlias = dict[str, tuple[bytes, dict[str, str]]]
"""Pages without data, and their headers, by path. They ask for the token, so a 401 carries them."""


class Guard:
    def __init__(self, app: ASGIApp, access: Access, shells: Shells) -> None:
        self._app, self._access, self._shells = app, access, shells

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = list((HEADERS | dict(message["headers"])).items())
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        access, path, headers = self._access, scope["path"], Headers(scope=scope)
        if _is_cross_site(scope["method"], headers):
            return JSONResponse({"detail": "a page on another site may not use this server"}, 403)

        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_good = access.is_pass if path.startswith("/peer/") else access.is_token
        if scheme.lower() == "bearer" and is_good(given):
            return None

        if path.startswith(ASSETS):
            return None
        if path not in OPEN and (access.token or not access.loopback):
            return self._challenge(path)
        # Scrapers and probes use any name off loopback. Unlike browsers, they state no language.
        if (access.loopback or "accept-language" in headers) and _may_be_rebound(headers):
            detail = "without the token, call this server localhost or by its IP address"
            return JSONResponse({"detail": detail}, 403)
        return None

    def _challenge(self, path: str) -> Response:
        challenge = {"www-authenticate": "Bearer"}
        if self._access.token is None:
            detail = "off loopback this needs a token; restart with HEADRACE_TOKEN or --token-file"
        elif path in self._shells:
            html, headers = self._shells[path]
            return HTMLResponse(html, 401, headers | challenge)
        else:
            detail = "the token is missing or wrong; send the header 'Authorization: Bearer TOKEN'"
        return JSONResponse({"detail": detail}, 401, challenge)


def _is_cross_site(method: str, headers: Headers) -> bool:
    """Did another site's page make a browser send this? Following a link is allowed."""
    if site := headers.get("sec-fetch-site"):
        follows_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not follows_link
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _may_be_rebound(headers: Headers) -> bool:
    """A site that points its own name at this machine is same-origin; only the name betrays it."""
    return not re.fullmatch(
        r"(?i)(localhost|[\d.]+|\[[\da-f:.]+\])(:\d+)?", headers.get("host", "")
    )

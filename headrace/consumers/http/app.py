"""The routes, the page and the docs, behind the guard."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from headrace.consumers.http.access import Access
from headrace.consumers.http.batch import MAX_BODY, read_body
from headrace.consumers.http.guard import OPEN, Guard, Shells
from headrace.consumers.http.intake import Intake
from headrace.consumers.http.learning import learning_routes
from headrace.consumers.http.questions import pack, unpack_question
from headrace.consumers.http.schemas import COMPONENTS
from headrace.consumers.http.watching import pipeline_routes, probe_routes
from headrace.consumers.http.workers import Unavailable, Workers
from headrace.consumers.page.document import STATIC
from headrace.stream.pipeline.pipeline import Pipeline

DOCS = Path(__file__).parent / "docs"
# Swagger UI styles its elements inline. Its scripts stay under the same rule as the page's.
DOCS_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def build_app(
    pipeline: Pipeline,
    access: Access,
    workers: Workers,
    intake: Intake | None = None,
    drift: Callable[[], None] | None = None,
    fault: Callable[[], str] | None = None,
) -> ASGIApp:
    """`run` has an `intake`, and `demo` a `drift` and a `fault`."""
    app = FastAPI(
        title=f"headrace: {pipeline.name}",
        version=version("headrace"),
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(learning_routes(pipeline, workers, intake))
    app.include_router(pipeline_routes(pipeline, workers, drift, fault))
    app.include_router(probe_routes(pipeline, workers))
    shells: Shells = {
        "/": ((STATIC / "index.html").read_bytes(), {}),
        "/docs": ((DOCS / "index.html").read_bytes(), {"content-security-policy": DOCS_POLICY}),
    }

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def shell(request: Request) -> Response:
        html, headers = shells[request.scope["path"]]
        return HTMLResponse(html, headers=headers)

    @app.post(f"/peer/{pipeline.name}", include_in_schema=False)
    async def peer(request: Request) -> Response:
        try:
            question = unpack_question(await read_body(request, 2 * MAX_BODY))
        except (msgspec.DecodeError, RecursionError) as error:
            raise HTTPException(422, f"this route is for other workers: {error}") from None
        return Response(pack(await workers.ask_local(question)), media_type="application/msgpack")

    @app.exception_handler(Unavailable)
    async def unavailable(_: Request, error: Unavailable) -> Response:
        return JSONResponse({"detail": str(error)}, 503, {"retry-after": "1"})

    app.mount("/static/docs", StaticFiles(directory=DOCS, packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=STATIC))
    _complete(app.openapi(), access)  # FastAPI keeps this very description, and serves it.
    return Guard(app, access, shells)


def _complete(description: dict[str, Any], access: Access) -> None:
    components = description.setdefault("components", {})
    components.setdefault("schemas", {}).update(COMPONENTS)
    if access.token:
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        for path in OPEN:
            description["paths"][path]["get"]["security"] = []

"""One HTML file that holds the page's code and its data, and opens offline."""

import base64
import hashlib
import html
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

STATIC = Path(__file__).parent / "static"
TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title} · headrace</title>
<link rel="icon" href="{icon}">
<style>{style}</style>
<script type="importmap">{modules}</script>
<script type="application/json" id="data">{data}</script>
<script type="module">{start}</script>
</head>
<body>
<header class="top">
<img src="{icon}" alt="" width="24" height="24">
<span class="brand">headrace</span>
<h1>{title}</h1>
<span class="note">{subtitle}</span>
</header>
<main><noscript><p class="problem">This report needs JavaScript.</p></noscript></main>
</body>
</html>
"""
START = 'import "headrace/report.js";'


def write_document(out: BinaryIO, title: str, subtitle: str, data: Mapping[str, Any]) -> None:
    """Write a file in which static/report.js shows `data`."""
    style = "".join(path.read_text("utf-8") for path in sorted(STATIC.glob("*.css")))
    # A module in a data URL has no folder, so its imports go through an import map.
    sources = {
        f"headrace/{path.name}": path.read_bytes().replace(b'from "./', b'from "headrace/')
        for path in sorted(STATIC.glob("*.js"))
    }
    modules = _json({"imports": {n: _url("text/javascript", s) for n, s in sources.items()}})
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; "
        f"script-src data: {_hash(modules)} {_hash(START)}; base-uri 'none'"
    )
    document = TEMPLATE.format(
        policy=policy,
        title=html.escape(title),
        subtitle=html.escape(subtitle),
        icon=_url("image/svg+xml", (STATIC / "icon.svg").read_bytes()),
        style=style,
        modules=modules,
        data=_json(data),
        start=START,
    )
    out.write(document.encode(errors="replace"))


def write_figures(out: BinaryIO, title: str, figures: Sequence[Mapping[str, Any]]) -> None:
    """Write charts of one's own in the report's style.

    A figure has a `title`, the axes `x` and `y`, each with a `label`, and `series`. A series has
    a `name`, the lists `x` and `y`, and a `style`: line, dashed, dots or point.
    """
    write_document(out, title, "", {"figures": figures})


def _json(data: Any) -> str:
    r"""JSON that cannot end the script element that holds it.

    >>> print(_json(["</script><!--"]))
    ["\u003c/script>\u003c!--"]
    """
    return msgspec.json.encode(data).decode().replace("<", r"\u003c")


def _url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

"""The peer of bench/service.py: CSV in, JSON Lines out, as a bare ASGI application."""

import io
from typing import Any

import polars as pl


async def app(scope: Any, receive: Any, send: Any) -> None:
    body, more = b"", True
    while more:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    lines = io.BytesIO()
    pl.read_csv(body).write_ndjson(lines)
    headers = [
        (b"content-type", b"application/x-ndjson"),
        (b"content-length", b"%d" % lines.tell()),
    ]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": lines.getvalue()})

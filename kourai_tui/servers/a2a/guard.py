"""Checks each request's token and size, and hands it to the agent on whose port it came."""

import collections
import hmac
from collections.abc import Mapping
from http import HTTPStatus

from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RequestGuard:
    """The ASGI app in front of the agents' apps, which are given by port. Only cards are public."""

    def __init__(self, apps: Mapping[int, ASGIApp], token: str, max_bytes: int) -> None:
        self._apps = apps
        self._token = token.encode()
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _, port = scope["server"]
        app = self._apps[port]
        if scope["method"] in ("GET", "HEAD") and scope["path"] == AGENT_CARD_WELL_KNOWN_PATH:
            return await app(scope, receive, send)
        if not self._has_token(scope):
            error = {"error": "Send the server's token as `Authorization: Bearer TOKEN`."}
            refusal = JSONResponse(error, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})
            return await refusal(scope, receive, send)
        body = await self._read_body(receive)
        if body is None:
            error = {"error": f"A request may hold {self._max_bytes >> 20} MiB; see --max-mb."}
            refusal = JSONResponse(error, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return await refusal(scope, receive, send)

        async def replay() -> Message:
            return body.popleft() if body else await receive()

        return await app(scope, replay, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token)

    async def _read_body(self, receive: Receive) -> collections.deque[Message] | None:
        """Receive the whole request, or return None as soon as it is too large."""
        messages: collections.deque[Message] = collections.deque()
        size = 0  # counted as it comes, since a request need not say how long it is
        while True:
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._max_bytes:
                return None
            messages.append(message)
            if not message.get("more_body"):
                return messages

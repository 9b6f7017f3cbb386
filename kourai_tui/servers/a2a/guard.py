"""Stands before the agents: finds the one for a port, and checks the token and the size."""

import hmac
from collections.abc import Mapping

from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RequestGuard:
    def __init__(self, apps: Mapping[int, ASGIApp], token: str, max_bytes: int) -> None:
        self._apps, self._token, self._max_bytes = apps, token.encode(), max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._apps[scope["server"][1]]
        if scope["method"] in ("GET", "HEAD") and scope["path"] == AGENT_CARD_WELL_KNOWN_PATH:
            return await app(scope, receive, send)
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), self._token):
            error = {"error": "Send the server's token as `Authorization: Bearer TOKEN`."}
            return await JSONResponse(error, 401, {"WWW-Authenticate": "Bearer"})(
                scope, receive, send
            )
        # Counted as it comes, since a request need not say how long it is.
        waiting, size = list[Message](), 0
        while not waiting or waiting[-1].get("more_body"):
            waiting.append(await receive())
            if (size := size + len(waiting[-1].get("body", b""))) > self._max_bytes:
                error = {"error": f"A request may hold {self._max_bytes >> 20} MiB; see --max-mb."}
                return await JSONResponse(error, 413)(scope, receive, send)
        waiting.reverse()

        async def replay() -> Message:
            return waiting.pop() if waiting else await receive()

        return await app(scope, replay, send)

"""Opens a URL for a tool, judging the address and the host at every redirect."""

import asyncio
import contextlib
import functools
import socket
import ssl
import urllib.request
from collections.abc import AsyncIterator

import httpx2

from kourai_tui import __version__
from kourai_tui.state.rules import literal
from kourai_tui.tools.base import AccessClaim, ToolError
from kourai_tui.tools.call import Call
from kourai_tui.tools.permissions import addresses

MAX_REDIRECTS = 5


def claim_for(url: str, writes: str = "") -> AccessClaim:
    """Rules see the URL as it will be requested, and "always" covers its host."""
    try:
        parsed = httpx2.URL(url.strip())
    except httpx2.InvalidURL as error:
        raise ToolError(f"{url!r} is not a URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
        raise ToolError("The URL must start with http:// or https:// and hold no user name.")
    if "%" in parsed.host or not 0 < _port(parsed) < 65536:
        raise ToolError("The URL has a malformed host or port.")
    origin = f"{parsed.scheme}://{parsed.netloc.decode()}"
    subject, always = origin + parsed.raw_path.decode(), f"{literal(origin)}/*"
    host = (parsed.host, _port(parsed))
    return AccessClaim(subject, writes=writes, outside=True, always=always, host=host)


@contextlib.asynccontextmanager
async def client_for(url: httpx2.URL) -> AsyncIterator[httpx2.AsyncClient]:
    """A client that honours the proxy and the certificates of the environment."""
    try:
        async with await asyncio.to_thread(_client, url) as client:
            yield client
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(f"Could not fetch from {url.host}: {error or repr(error)}") from None


@functools.cache
def certificates() -> ssl.SSLContext:
    """Read once, since that takes longer than most requests."""
    return httpx2.create_ssl_context()


def _client(url: httpx2.URL) -> httpx2.AsyncClient:
    transport = httpx2.AsyncHTTPTransport(verify=certificates(), proxy=_proxy(url))
    headers = {"User-Agent": f"Kourai/{__version__}"}
    return httpx2.AsyncClient(transport=transport, headers=headers, timeout=30)


def _proxy(url: httpx2.URL) -> str | None:
    if addresses.is_loopback(url.host) or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _port(url: httpx2.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


@contextlib.asynccontextmanager
async def opened(call: Call, tool: str, address: str) -> AsyncIterator[tuple[httpx2.Response, str]]:
    """The successful response, not yet read, and the URL that gave it."""
    url = httpx2.URL(claim_for(address).subject)
    for _ in range(MAX_REDIRECTS + 1):
        targets = await _targets(url, call.shared.settings.web.allow_hosts)
        async with client_for(url) as client:
            async with contextlib.aclosing(await _get(client, url, targets)) as response:
                if response.is_success:
                    yield response, str(url)
                    return
                if not response.has_redirect_location:
                    raise ToolError(
                        f"{url} answered {response.status_code} {response.reason_phrase}."
                    )
            claim = claim_for(str(url.join(response.headers["location"])))
        gate, previous, url = call.shared.gate, url, httpx2.URL(claim.subject)
        # An approval covers its host, but not a path there that a rule denies.
        if url.netloc != previous.netloc or gate.judge(tool, claim).action == "deny":
            await gate.admit(call.agent, tool, claim)
    raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")


async def _targets(url: httpx2.URL, allowed: tuple[str, ...]) -> list[httpx2.URL]:
    """Where to connect: the very addresses that were judged, so DNS cannot change its answer."""
    if addresses.listed(url.host, _port(url), allowed):
        return [url]
    proxied = await asyncio.to_thread(_proxy, url)
    try:
        resolve = asyncio.get_running_loop().getaddrinfo
        found = await resolve(url.raw_host.decode(), _port(url), type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        if proxied:
            return [url]
        raise ToolError(f"The host {url.host} was not found.") from None
    ips = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not all(map(addresses.is_public, ips)):
        raise ToolError(
            f"Refused: {url.host} is a private or link-local address. "
            "The user can list it under web.allow_hosts."
        )
    return [url] if proxied else [url.copy_with(host=ip) for ip in ips]


async def _get(
    client: httpx2.AsyncClient, url: httpx2.URL, targets: list[httpx2.URL]
) -> httpx2.Response:
    headers, extensions = {"Host": url.netloc.decode()}, {"sni_hostname": url.raw_host.decode()}
    *spares, last = (
        client.build_request("GET", to, headers=headers, extensions={} if to == url else extensions)
        for to in targets
    )
    for request in spares:
        with contextlib.suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
            return await client.send(request, stream=True)
    return await client.send(last, stream=True)

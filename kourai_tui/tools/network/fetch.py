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
_TIMEOUT_SECONDS = 30
_MAX_PORT = 65535


def claim_for(url: str, writes: str = "") -> AccessClaim:
    """Return the claim for fetching a URL, or raise `ToolError` if the URL is malformed.

    Rules see the URL as it will be requested, and an answer of "always" covers its whole host.
    """
    try:
        parsed = httpx2.URL(url.strip())
    except httpx2.InvalidURL as error:
        raise ToolError(f"{url!r} is not a URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
        raise ToolError("The URL must start with http:// or https:// and hold no user name.")
    if "%" in parsed.host or not 0 < _port(parsed) <= _MAX_PORT:
        raise ToolError("The URL has a malformed host or port.")
    origin = f"{parsed.scheme}://{parsed.netloc.decode()}"
    return AccessClaim(
        subject=origin + parsed.raw_path.decode(),
        writes=writes,
        outside=True,
        always_glob=f"{literal(origin)}/*",
        host=(parsed.host, _port(parsed)),
    )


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
    """Return the trusted certificates. They are read once: it takes longer than most requests."""
    return httpx2.create_ssl_context()


def _client(url: httpx2.URL) -> httpx2.AsyncClient:
    transport = httpx2.AsyncHTTPTransport(verify=certificates(), proxy=_proxy_for(url))
    headers = {"User-Agent": f"Kourai/{__version__}"}
    return httpx2.AsyncClient(transport=transport, headers=headers, timeout=_TIMEOUT_SECONDS)


def _proxy_for(url: httpx2.URL) -> str | None:
    if addresses.is_loopback(url.host) or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    return proxy


def _port(url: httpx2.URL) -> int:
    if url.port is not None:
        return url.port
    return addresses.default_port(url.scheme)


@contextlib.asynccontextmanager
async def opened(call: Call, tool: str, address: str) -> AsyncIterator[tuple[httpx2.Response, str]]:
    """Follow the redirects, and give the successful response, not yet read, and its URL."""
    url = httpx2.URL(claim_for(address).subject)
    for _ in range(MAX_REDIRECTS + 1):
        targets = await _checked_targets(url, call.shared.settings.web.allow_hosts)
        async with client_for(url) as client:
            response = await _get_from_first_reachable(client, url, targets)
            async with contextlib.aclosing(response):
                if response.is_success:
                    yield response, str(url)
                    return
                if not response.has_redirect_location:
                    raise ToolError(
                        f"{url} answered {response.status_code} {response.reason_phrase}."
                    )
            redirect = claim_for(str(url.join(response.headers["location"])))
        next_url = httpx2.URL(redirect.subject)
        gate = call.shared.gate
        # An approval covers its host, but not a path there that a rule denies.
        if next_url.netloc != url.netloc or gate.judge(tool, redirect).action == "deny":
            await gate.admit(call.agent, tool, redirect)
        url = next_url
    raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")


async def _checked_targets(url: httpx2.URL, allowed: tuple[str, ...]) -> list[httpx2.URL]:
    """Refuse a private host, and return the URLs to connect to.

    They hold the very addresses that were checked, so that DNS cannot change its answer.
    """
    if addresses.listed(url.host, _port(url), allowed):
        return [url]
    proxied = await asyncio.to_thread(_proxy_for, url)
    try:
        resolve = asyncio.get_running_loop().getaddrinfo
        found = await resolve(url.raw_host.decode(), _port(url), type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        if proxied:
            return [url]
        raise ToolError(f"The host {url.host} was not found.") from None
    ips = list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in found))
    if not all(map(addresses.is_public, ips)):
        raise ToolError(
            f"Refused: {url.host} is a private or link-local address. "
            "The user can list it under web.allow_hosts."
        )
    return [url] if proxied else [url.copy_with(host=ip) for ip in ips]


async def _get_from_first_reachable(
    client: httpx2.AsyncClient, url: httpx2.URL, targets: list[httpx2.URL]
) -> httpx2.Response:
    async def get(target: httpx2.URL) -> httpx2.Response:
        # A request to a bare IP address must still name the host, for the server and for TLS.
        headers = {"Host": url.netloc.decode()}
        extensions = {} if target == url else {"sni_hostname": url.raw_host.decode()}
        request = client.build_request("GET", target, headers=headers, extensions=extensions)
        return await client.send(request, stream=True)

    for target in targets[:-1]:
        with contextlib.suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
            return await get(target)
    return await get(targets[-1])

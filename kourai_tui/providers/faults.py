"""Says what a failed call means: its cause, the way out, and whether to try again."""

import email.utils
import math
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kourai_tui.core.plaintext import inert
from kourai_tui.providers.base import Fault, ProviderError
from kourai_tui.providers.catalog import Service
from kourai_tui.state import keys

_OVERFLOW = re.compile(
    r"context[_ ](?:length|window|size|limit)|(?:prompt|input) is too long|request_too_large"
    r"|maximum (?:number of tokens|prompt length)|reduce the length|n_ctx|request too large"
)
_QUOTA = re.compile(
    r"insufficient[_ ](?:quota|credits|balance|funds)|credit balance|billing_(?:error|hard)"
    r"|(?:usage|spend|spending) limits?|key limit exceeded|budget has been exceeded"
)
_BAD_KEY = re.compile(r"authentication_error|(?:invalid|incorrect|valid)[_ ](?:x-)?api[_ -]key")
_NO_TOOLS = re.compile(
    r"(?:not|n't|that) support (?:tool|function)|tools param requires|enable-auto-tool-choice"
    r"|(?:tools?|function)(?:[ _]call(?:ing|s)| use)?\W* "
    r"(?:is |are )?(?:not |un)(?:supported|enabled)"
    r"|(?:unsupported|unknown|unrecognized) (?:param\w*|field|request argument\w*)[^.]{0,12}tools"
)
_BUSY = re.compile(r"overloaded|rate_limit|rate limit")
_INVALID = re.compile(r"invalid_request|invalid_prompt")


@dataclass
class Failure(Exception):
    """One failed attempt. `attempts` caps the tries in all, and `said` is the server's words."""

    fault: Fault
    reason: str
    advice: str = ""
    attempts: float = 1
    wait: float | None = None
    said: str = ""

    def final(self, tries: int = 1) -> ProviderError:
        tried = f" (tried {tries} times)" if tries > 1 else ""
        said = f' It said: "{_short(self.said)}"' if self.said else ""
        message = f"{self.reason}{tried}. {self.advice}".strip() + said
        return ProviderError(self.fault, inert(keys.mask(message)))


def refusal(
    service: Service, status: int, body: object, headers: Mapping[str, str], key_source: str
) -> Failure:
    """What an error answer means. Inside a stream, `status` is the 200 that opened it."""
    who, said, words = service.title, _message(body), str(body).lower()
    code = _error(body).get("code")
    if status == 200 and isinstance(code, int):
        status = code
    wait = retry_after(headers)
    if said.lstrip().startswith("<"):
        if status < 500 and status not in (401, 407, 408, 413, 429):
            advice = "Check the address, and whether a proxy or a sign-in page is in the way."
            return Failure("unreachable", f"{who} sent a web page (HTTP {status})", advice)
        said = words = ""
    if status == 402 or _QUOTA.search(words):
        advice = "Add credit or raise the limit there, or switch with /model."
        return Failure("quota", f"{who} says that the quota or credit is spent", advice, said=said)
    if status == 401 or _BAD_KEY.search(words):
        if not key_source:
            return Failure("auth", f"{who} wants a key", key_advice(service), said=said)
        where = "there" if key_source.startswith("$") else "with /model"
        reason = f"{who} did not accept the key from {key_source}"
        return Failure("auth", reason, f"Replace it {where}.", said=said)
    if status == 407:
        return Failure("unreachable", "The proxy wants a password", "Put it in HTTPS_PROXY.")
    if status == 413 or (_OVERFLOW.search(words) and (status != 429 or "too large" in words)):
        reason = f"{who} found the request too large for the model's context"
        return Failure("overflow", reason, window_advice(service.name), said=said)
    if _NO_TOOLS.search(words):
        advice = "Choose a model that can call tools with /model."
        return Failure("no_tools", f"{who} offers no tools for this model", advice, said=said)
    if status in (429, 529) or (status in (200, 503) and _BUSY.search(words)):
        state = "is limiting the rate" if status == 429 or "rate_l" in words else "is overloaded"
        advice = "Try again later, or switch with /model."
        return Failure("unreachable", f"{who} {state}", advice, math.inf, wait, said)
    if status >= 500 or status in (408, 409) or (status == 200 and not _INVALID.search(words)):
        how = "in the middle of a reply" if status == 200 else f"with HTTP {status}"
        return Failure("unreachable", f"{who} failed {how}", "Try again.", math.inf, wait, said)
    if 300 <= status < 400:
        reason = f"{who} redirects to {headers.get('location', 'another address')}"
        return Failure("unreachable", reason, "If you trust that address, use it as base_url.")
    if status == 403:
        advice = "Check that the key may use this model."
        return Failure("auth", f"{who} denied access", advice, said=said)
    if status == 404:
        advice = "Check the address, or pick a model from its list with /model."
        return Failure("rejected", f"{who} has no such model or path", advice, said=said)
    advice = "Try another model with /model, or start afresh with /clear."
    return Failure("rejected", f"{who} refused the request", advice, said=said or words)


def no_answer(service: Service, error: BaseException, stall_timeout: float) -> Failure:
    """What a broken connection means."""
    who, chain = service.title, list(_causes(error))
    kinds = {type(cause).__name__ for cause in chain}
    for cause in chain:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = f"The certificate of {service.host} could not be verified"
            advice = "If a private authority signed it, set SSL_CERT_FILE to that authority's file."
            return Failure("unreachable", f"{reason}: {cause.verify_message or cause}", advice)
    if "ProxyError" in kinds:
        advice = "Check HTTPS_PROXY and NO_PROXY."
        return Failure("unreachable", f"The proxy would not connect to {service.host}", advice, 2)
    if kinds & {"ConnectError", "ConnectTimeout"}:
        reason = f"Could not connect to {service.host}"
        if "SSLError" in kinds:
            return Failure("unreachable", f"{reason} over TLS", "Check for https in place of http.")
        if service.loopback:
            return Failure("unreachable", reason, "Start the server, or correct its address.", 2)
        return Failure("unreachable", reason, "Check the network, the address and any proxy.", 4)
    if any("Timeout" in kind for kind in kinds):
        advice = "For a model that needs longer, raise stall_timeout."
        return Failure("unreachable", f"{who} sent nothing for {stall_timeout:g} s", advice, 3)
    return Failure("unreachable", f"{who} dropped the connection", "Try again.", math.inf)


def hung_up(error: BaseException) -> bool:
    broken = ("RemoteProtocolError", "ReadError", "WriteError")
    return any(type(cause).__name__ in broken for cause in _causes(error))


def garbled(service: Service) -> Failure:
    advice = f"Check that the address speaks the {service.protocol} protocol."
    return Failure("unreachable", f"{service.title} sent a reply that cannot be read", advice, 3)


def unfinished(service: Service) -> Failure:
    reason = f"{service.title} ended a reply before it was complete"
    return Failure("unreachable", reason, "Try again.", math.inf)


def key_advice(service: Service) -> str:
    if service.key_env:
        return f"Set {service.key_env}, or add a key with /model."
    return f"Add one with /model, or name its variable in providers.{service.name}.key_env."


def window_advice(server: str) -> str:
    return {
        "ollama": "Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 32768.",
        "llamacpp": "Restart llama-server with a larger -c, such as 32768.",
        "lmstudio": "Load the model in LM Studio with a larger context length.",
        "vllm": "Restart vLLM with a larger --max-model-len.",
    }.get(server, "Use /compact, or a model with a larger context; context_window sets its size.")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the server asked for, as milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        value = headers.get(name, "").strip()
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value):
            return float(value) / unit
    try:
        date = email.utils.parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(0.0, date.timestamp() - time.time())


def _error(body: object) -> Mapping[str, object]:
    if isinstance(body, list) and body:
        return _error(body[0])
    if not isinstance(body, dict):
        return {"message": body}
    return _error(body["error"]) if body.get("error") else body


def _message(body: object) -> str:
    error = _error(body)
    metadata = error.get("metadata")
    # A router's own message is only "Provider returned error".
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    said = str(upstream or error.get("message") or error.get("detail") or "")
    return f"{said} ({error['param']})" if error.get("param") else said


def _short(said: str) -> str:
    text = " ".join(keys.mask(said).split())
    return text if len(text) <= 400 else f"{text[:400]}…"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__

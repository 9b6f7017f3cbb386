"""The provider for a real model: fits each request to it, retries it and counts its cost."""

import asyncio
import contextlib
import enum
import random
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field, replace

from kourai_tui.core.plaintext import inert
from kourai_tui.events import Usage
from kourai_tui.providers import (
    anthropic_messages,
    faults,
    history,
    openai_chat,
    openai_responses,
    probe,
    texttools,
)
from kourai_tui.providers.base import Chunk, Done, Fault, Request, Retry, Text, ToolSpec, Turn
from kourai_tui.providers.connection import Connection
from kourai_tui.providers.faults import Failure
from kourai_tui.providers.prices import ModelPricing
from kourai_tui.providers.wire import ReplyReader, StreamError
from kourai_tui.state.settings import Settings

WIRES = {
    "anthropic": anthropic_messages.WIRE,
    "responses": openai_responses.WIRE,
    "chat": openai_chat.WIRE,
}
# A server that asks for a longer wait than this many seconds is not tried again.
LONGEST_WAIT = 300.0
_LONGEST_BACKOFF = 30
# A request must leave room in the context for a reply of this many tokens.
_MIN_REPLY_TOKENS = 64
# Tools that take fewer tokens than this make no visible difference to the size of a prompt.
_NOTICEABLE_TOOL_TOKENS = 200
_TRIAL_TOOL = ToolSpec(
    "report_ready",
    "Reports that the connection works. It takes no arguments and changes nothing, and it is "
    "described at this length so that its presence shows in the size of a prompt.",
    {"type": "object", "properties": {}},
)


class _ToolSupport(enum.Enum):
    """How tools reach the model: by the protocol's own means, or described in the prompt."""

    UNKNOWN = enum.auto()
    NATIVE = enum.auto()
    TEXT = enum.auto()


_CONFIGURED_SUPPORT = {
    "": _ToolSupport.UNKNOWN,
    "native": _ToolSupport.NATIVE,
    "text": _ToolSupport.TEXT,
}


@dataclass
class _Attempts:
    """What the attempts at one reply have cost and shown.

    Attributes:
        charge: Is told the cost of each attempt.
        usage: The cost of all of them.
        reported_input: The size of the latest prompt, as the server counted it.
        given_up: The request options that were dropped, each with the fault that caused it.
    """

    charge: Callable[[Usage], None] = lambda usage: None
    usage: Usage = field(default_factory=Usage)
    reported_input: int = 0
    given_up: dict[str, Fault] = field(default_factory=dict)


class LiveProvider:
    """One model on one server. It remembers what the server turns out to lack."""

    def __init__(
        self,
        connection: Connection,
        model_id: str,
        settings: Settings,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
        jitter: Callable[[], float] = random.random,
    ) -> None:
        self._connection = connection
        self._service = connection.service
        self._model_id = model_id
        self._settings = settings
        self._sleep = sleep
        self._jitter = jitter
        self._wire = WIRES[self._service.protocol]
        self._pricing = ModelPricing(self._service, model_id, settings.prices)
        self._prices_loaded = False
        self._facts: probe.ServerFacts | None = None
        self._preparing = asyncio.Lock()
        self._options_off: set[str] = set()
        self._tool_support = _CONFIGURED_SUPPORT[self._service.tools]

    @property
    def model(self) -> str:
        """The model's name, as `provider/id`."""
        return f"{self._service.name}/{self._model_id}"

    async def warm(self) -> None:
        """Do everything that the first request would otherwise wait for."""
        async with self._preparing:
            await self._connection.open()
            if not self._prices_loaded:
                await asyncio.to_thread(self._pricing.load)
                self._prices_loaded = True
            if self._facts is None:
                if self._pricing.window and not self._service.self_hosted:
                    # The price table has the context size, so the server need not be asked.
                    self._facts = probe.ServerFacts()
                else:
                    await self._probe_server()

    async def context_window(self) -> int:
        """Return how many tokens a request and its reply may hold, or 0 if that is unknown."""
        if not self._settings.context_window:
            await self.warm()
        return self._window()

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        """Yield a reply's deltas and then one `Done`, trying again where that may help."""
        await self.warm()
        await self._load_model()
        attempts = _Attempts(request.charge)
        tries = 1
        while True:
            tools_as_text = self._tool_support is _ToolSupport.TEXT
            try:
                chunks = self._attempt(request, attempts, tools_as_text)
                async with contextlib.aclosing(chunks):
                    async for chunk in chunks:
                        if isinstance(chunk, Done):
                            done = chunk
                        else:
                            yield chunk
                if tools_as_text or not await self._dropped_tools(request, done, attempts):
                    yield replace(done, usage=attempts.usage)
                    return
                reason = "The server drops tools, so they go in the prompt"
                yield Retry(0, tries, self._max_tries, reason)
            except Failure as failure:
                if self._adapt(failure, attempts, tools_as_text):
                    continue
                retry = self._plan_retry(failure, tries)
                tries += 1
                yield retry
                await self._sleep(retry.seconds)

    @property
    def _max_tries(self) -> int:
        return self._settings.retries + 1

    def _plan_retry(self, failure: Failure, tries: int) -> Retry:
        """Return the next try after `tries` failed ones, or else raise `ProviderError`."""
        max_tries = int(min(self._max_tries, failure.attempts))
        wait = failure.wait
        if wait is not None and wait > LONGEST_WAIT:
            failure.advice = f"It asks for a wait of {wait / 60:.0f} minutes."
            max_tries = 0
        if tries >= max_tries:
            if self._service.self_hosted:
                # The way out is often to restart the server, with another context size.
                self._facts = None
            raise failure.final(tries) from None
        if wait is None:
            backoff = min(2.0 ** (tries - 1), _LONGEST_BACKOFF)
            wait = backoff * (1 + self._jitter() / 4)
        return Retry(wait, attempt=tries + 1, attempts=max_tries, reason=inert(failure.reason))

    async def passes_tools(self, agent: str) -> bool:
        """Test whether a tool reaches the model. Raises `Failure` if the server cannot answer."""
        await self.warm()
        await self._load_model()
        return await self._test_tools(agent, _Attempts())

    async def _test_tools(self, agent: str, attempts: _Attempts) -> bool:
        """Send a tiny prompt without a tool and with one, and see whether its size grows."""
        bare = Request(agent, "", (Turn("user", "Say ready."),), max_tokens=16, effort="low")
        bare_size = await self._prompt_size(bare, attempts)
        if self._tool_support is _ToolSupport.UNKNOWN:
            try:
                size = await self._prompt_size(replace(bare, tools=(_TRIAL_TOOL,)), attempts)
                # A server that reports no sizes gets the benefit of the doubt.
                self._set_tool_support(native=not bare_size or size != bare_size)
            except Failure as failure:
                if failure.fault != "no_tools":
                    raise
                self._set_tool_support(native=False)
        return self._tool_support is _ToolSupport.NATIVE

    def _set_tool_support(self, *, native: bool) -> None:
        self._tool_support = _ToolSupport.NATIVE if native else _ToolSupport.TEXT

    async def _prompt_size(self, request: Request, attempts: _Attempts) -> int:
        """Send the request, and return its size in tokens as the server counts it."""
        while True:
            try:
                async for _ in self._attempt(request, attempts, tools_as_text=False):
                    pass
                return attempts.reported_input
            except Failure as failure:
                if not self._turn_off_option(failure, attempts):
                    raise

    async def _attempt(
        self, request: Request, attempts: _Attempts, tools_as_text: bool
    ) -> AsyncGenerator[Chunk]:
        """Send the request once. Yield its deltas and a `Done`, or raise `Failure`."""
        signs_thinking = self._service.protocol == "anthropic"
        sent, fingerprint = history.prepare(request, self.model, bound=signs_thinking)
        if tools_as_text:
            sent = texttools.as_text(sent)
        size = history.estimate(sent)
        sent = replace(sent, max_tokens=self._reply_room(size, sent.max_tokens))
        options_off = {*self._options_off, *attempts.given_up}
        body = history.encodable(self._wire.body(sent, self._model_id, options_off))
        markup_filter = texttools.CallMarkupFilter() if tools_as_text and request.tools else None
        reader = self._wire.reader()
        characters = 0
        try:
            events = self._connection.events(self._wire.path, body, request.agent)
            async with contextlib.aclosing(events):
                async for event in events:
                    for chunk in reader.feed(event):
                        characters += len(chunk.text)
                        if not markup_filter or not isinstance(chunk, Text):
                            yield chunk
                        elif shown := markup_filter.feed(chunk.text):
                            yield Text(shown)
            if reader.stop is None:
                raise faults.unfinished(self._service)
            turn = reader.turn()
            characters += sum(len(call.arguments) for call in turn.calls)
        except StreamError as error:
            raise self._connection.refusal(error) from None
        except (LookupError, TypeError, AttributeError, ValueError):
            # The readers trust the protocol's shapes; this is where a wrong one lands.
            raise faults.garbled(self._service) from None
        finally:
            self._charge(attempts, reader, estimated_input=size, characters=characters)
        self._remember_rejected_options(attempts)
        if markup_filter:
            turn = texttools.with_calls(turn, request)
            if markup_filter.held and not turn.calls:
                yield Text(markup_filter.held)
        turn = _with_unused_call_ids(history.seal(turn, self.model, fingerprint), request)
        # Some servers report a reply that ran into the limit as an ordinary end.
        stop = "length" if reader.tokens.output == sent.max_tokens else reader.stop
        yield Done(turn, attempts.usage, "tools" if turn.calls and stop == "end" else stop)

    def _remember_rejected_options(self, attempts: _Attempts) -> None:
        """Leave the dropped options out of later requests too, once a reply has come without them.

        Only a reply shows that an option was the trouble. An overflow says nothing about the next
        request, so what it cost is not remembered.
        """
        for option, fault in attempts.given_up.items():
            if fault == "rejected":
                self._options_off.add(option)

    def _charge(
        self, attempts: _Attempts, reader: ReplyReader, *, estimated_input: int, characters: int
    ) -> None:
        """Count an attempt's cost, even if it broke off. Counts that never came are estimated."""
        tokens = reader.tokens
        complete = reader.stop is not None
        attempts.reported_input = tokens.input
        if not (tokens.input or characters or complete):
            return
        output = tokens.output
        if not (complete and output):
            output = max(output, characters // history.BYTES_PER_TOKEN)
        tokens = replace(tokens, input=tokens.input or estimated_input, output=output)
        usage = Usage(tokens.input, tokens.output, tokens.cached, self._pricing.cost(tokens))
        attempts.usage += usage
        attempts.charge(usage)

    def _window(self) -> int:
        from_server = self._facts.window if self._facts else 0
        return self._settings.context_window or from_server or self._pricing.window

    def _reply_room(self, size: int, wanted: int) -> int:
        """Return the tokens that a reply may take after a prompt of `size`, or raise `Failure`."""
        facts = self._facts or probe.ServerFacts()
        window = self._window()
        if facts.truncates:
            # Code runs to more tokens than the estimate, and this server would hide the excess.
            size += size // 5
            window = min(window, facts.window or window)
        if not window:
            return wanted
        if size + _MIN_REPLY_TOKENS > window:
            reason = f"The request needs about {size:,} tokens, and {self.model} holds {window:,}"
            if window == self._settings.context_window and window != facts.window:
                advice = "Raise context_window if the model holds more."
            else:
                advice = faults.window_advice(facts.server or self._service.name)
            raise Failure("overflow", reason, advice)
        return min(wanted, window - size)

    def _adapt(self, failure: Failure, attempts: _Attempts, tools_as_text: bool) -> bool:
        """Give up something that the server said it lacks. Return whether there was anything."""
        if failure.fault == "no_tools" and not tools_as_text and self._service.tools != "native":
            self._set_tool_support(native=False)
            return True
        if failure.fault == "overflow" and failure.said and self._facts and self._facts.server:
            failure.advice = faults.window_advice(self._facts.server)
        return self._turn_off_option(failure, attempts)

    def _turn_off_option(self, failure: Failure, attempts: _Attempts) -> bool:
        """Drop the first request option that the refusal names. Return whether it named one."""
        if failure.fault not in ("rejected", "overflow"):
            return False
        for option, pattern in self._wire.options.items():
            already_off = option in self._options_off or option in attempts.given_up
            if not already_off and re.search(pattern, failure.said):
                attempts.given_up[option] = failure.fault
                return True
        return False

    async def _dropped_tools(self, request: Request, done: Done, attempts: _Attempts) -> bool:
        """Whether the server left the tools out without saying so.

        A prompt that it counts as too small raises the suspicion, and a test settles it.
        """
        if self._tool_support is not _ToolSupport.UNKNOWN:
            return False
        if not request.tools or not self._service.self_hosted:
            return False
        if done.turn.calls:
            self._set_tool_support(native=True)
            return False
        with_tools = history.estimate(request)
        without_tools = history.estimate(replace(request, tools=()))
        if with_tools - without_tools < _NOTICEABLE_TOOL_TOKENS:
            return False
        if not 0 < attempts.reported_input < (with_tools + without_tools) / 2:
            return False
        try:
            return not await self._test_tools(request.agent, attempts)
        except Failure:
            return False

    async def _probe_server(self) -> None:
        facts = await probe.facts(self._connection, self._model_id)
        self._facts = facts
        if facts and facts.tools is not None and self._tool_support is _ToolSupport.UNKNOWN:
            self._set_tool_support(native=facts.tools)

    async def _load_model(self) -> None:
        """Ask again about a model that was not in memory, and so had no context size yet."""
        if self._facts and not self._facts.loaded:
            if self._facts.server == "ollama":
                await probe.load_ollama(self._connection, self._model_id)
            await self._probe_server()


def _with_unused_call_ids(reply: Turn, request: Request) -> Turn:
    taken = {call.id for turn in request.turns for call in turn.calls}
    return replace(reply, calls=history.with_fresh_ids(reply.calls, taken))

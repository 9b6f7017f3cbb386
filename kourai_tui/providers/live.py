"""A real model behind the provider seam: fits each request, retries it and counts its cost."""

import asyncio
import contextlib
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
from kourai_tui.providers.wire import StreamError, Tokens
from kourai_tui.state.settings import Settings

WIRES = {
    "anthropic": anthropic_messages.WIRE,
    "responses": openai_responses.WIRE,
    "chat": openai_chat.WIRE,
}
LONGEST_WAIT = 300.0
_LEAST_REPLY = 64
_TRIAL_TOOL = ToolSpec(
    "report_ready",
    "Reports that the connection works. It takes no arguments and changes nothing, and it is "
    "described at this length so that its presence shows in the size of a prompt.",
    {"type": "object", "properties": {}},
)


@dataclass
class _Tally:
    """What the attempts at one reply have cost, and the options given up along the way."""

    charge: Callable[[Usage], None] = lambda usage: None
    usage: Usage = field(default_factory=Usage)
    reported_input: int = 0
    given_up: dict[str, Fault] = field(default_factory=dict)


class LiveProvider:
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
        self._id = model_id
        self._settings = settings
        self._sleep = sleep
        self._jitter = jitter
        self._wire = WIRES[self._service.protocol]
        self._pricing = ModelPricing(self._service, model_id, settings.prices)
        self._priced = False
        self._facts: probe.ServerFacts | None = None
        self._preparing = asyncio.Lock()
        self._off: set[str] = set()
        self._native_tools = {"native": True, "text": False}.get(self._service.tools)

    @property
    def model(self) -> str:
        return f"{self._service.name}/{self._id}"

    async def warm(self) -> None:
        """Do everything that the first request would otherwise wait for."""
        async with self._preparing:
            await self._connection.open()
            if not self._priced:
                await asyncio.to_thread(self._pricing.load)
                self._priced = True
            if self._facts is None:
                known = self._pricing.window and not self._service.self_hosted
                self._learn(probe.ServerFacts() if known else await self._probe())

    async def context_window(self) -> int:
        if not self._settings.context_window:
            await self.warm()
        return self._window()

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        await self.warm()
        await self._await_loading()
        tally, tries, attempts = _Tally(request.charge), 1, self._settings.retries + 1
        while True:
            try:
                as_text = self._native_tools is False
                async with contextlib.aclosing(self._attempt(request, tally, as_text)) as chunks:
                    async for chunk in chunks:
                        if isinstance(chunk, Done):
                            done = chunk
                        else:
                            yield chunk
                if as_text or not await self._lost_tools(request, done, tally):
                    yield replace(done, usage=tally.usage)
                    return
                yield Retry(0, tries, attempts, "The server drops tools, so they go in the prompt")
            except Failure as failure:
                if self._adapt(failure, tally, as_text):
                    continue
                most, wait = int(min(attempts, failure.attempts)), failure.wait
                if wait is not None and wait > LONGEST_WAIT:
                    most, failure.advice = 0, f"It asks for a wait of {wait / 60:.0f} minutes."
                if tries >= most:
                    if self._service.self_hosted:
                        # The way out is often to restart the server, with another context size.
                        self._facts = None
                    raise failure.final(tries) from None
                if wait is None:
                    wait = min(2.0 ** (tries - 1), 30) * (1 + self._jitter() / 4)
                tries += 1
                yield Retry(wait, tries, most, inert(failure.reason))
                await self._sleep(wait)

    async def passes_tools(self, agent: str) -> bool:
        """Try the server: does a tool reach the model? Raises `Failure` if it cannot answer."""
        await self.warm()
        await self._await_loading()
        return await self._try_tools(agent, _Tally())

    async def _try_tools(self, agent: str, tally: _Tally) -> bool:
        bare = Request(agent, "", (Turn("user", "Say ready."),), max_tokens=16, effort="low")
        without = await self._prompt_size(bare, tally)
        if self._native_tools is None:
            try:
                size = await self._prompt_size(replace(bare, tools=(_TRIAL_TOOL,)), tally)
                self._native_tools = not without or size != without
            except Failure as failure:
                if failure.fault != "no_tools":
                    raise
                self._native_tools = False
        return self._native_tools

    async def _prompt_size(self, request: Request, tally: _Tally) -> int:
        while True:
            try:
                async for _ in self._attempt(request, tally, as_text=False):
                    pass
                return tally.reported_input
            except Failure as failure:
                if not self._turn_off_option(failure, tally):
                    raise

    async def _attempt(
        self, request: Request, tally: _Tally, as_text: bool
    ) -> AsyncGenerator[Chunk]:
        sent, after = history.prepare(
            request, self.model, bound=self._service.protocol == "anthropic"
        )
        sent = texttools.as_text(sent) if as_text else sent
        size = history.estimate(sent)
        sent = replace(sent, max_tokens=self._reply_room(size, sent.max_tokens))
        body = history.encodable(self._wire.body(sent, self._id, {*self._off, *tally.given_up}))
        markup_filter = texttools.CallMarkupFilter() if as_text and request.tools else None
        reader, heard = self._wire.reader(), 0
        try:
            events = self._connection.events(self._wire.path, body, request.agent)
            async with contextlib.aclosing(events):
                async for event in events:
                    for chunk in reader.feed(event):
                        heard += len(chunk.text)
                        if not markup_filter or not isinstance(chunk, Text):
                            yield chunk
                        elif shown := markup_filter.feed(chunk.text):
                            yield Text(shown)
            if reader.stop is None:
                raise faults.unfinished(self._service)
            turn = reader.turn()
            heard += sum(len(call.arguments) for call in turn.calls)
        except StreamError as error:
            raise self._connection.refusal(error) from None
        except (LookupError, TypeError, AttributeError, ValueError):
            # The readers trust the protocol's shapes; this is where a wrong one lands.
            raise faults.garbled(self._service) from None
        finally:
            self._charge(tally, reader.tokens, size, heard, complete=reader.stop is not None)
        # Only a reply shows that the option was the trouble, and an overflow passes.
        self._off.update(name for name, fault in tally.given_up.items() if fault == "rejected")
        if markup_filter:
            turn = texttools.with_calls(turn, request)
            if markup_filter.held and not turn.calls:
                yield Text(markup_filter.held)
        taken = {call.id for earlier in request.turns for call in earlier.calls}
        turn = history.seal(turn, self.model, after)
        turn = replace(turn, calls=history.with_fresh_ids(turn.calls, taken))
        # Some servers report a reply that ran into the limit as an ordinary end.
        stop = "length" if reader.tokens.output == sent.max_tokens else reader.stop
        yield Done(turn, tally.usage, "tools" if turn.calls and stop == "end" else stop)

    def _charge(self, tally: _Tally, tokens: Tokens, size: int, heard: int, complete: bool) -> None:
        """A reply that broke off is paid for too. Counts that never came are estimated."""
        tally.reported_input = tokens.input
        if not (tokens.input or heard or complete):
            return
        output = tokens.output if complete and tokens.output else max(tokens.output, heard // 4)
        tokens = replace(tokens, input=tokens.input or size, output=output)
        usage = Usage(tokens.input, tokens.output, tokens.cached, self._pricing.cost(tokens))
        tally.usage += usage
        tally.charge(usage)

    def _window(self) -> int:
        said = self._facts.window if self._facts else 0
        return self._settings.context_window or said or self._pricing.window

    def _reply_room(self, size: int, wanted: int) -> int:
        facts, window = self._facts or probe.ServerFacts(), self._window()
        if facts.truncates:
            # Code runs to more tokens than the estimate, and this server would hide the excess.
            size, window = size * 6 // 5, min(window, facts.window or window)
        if window and size + _LEAST_REPLY > window:
            reason = f"The request needs about {size:,} tokens, and {self.model} holds {window:,}"
            advice = faults.window_advice(facts.server or self._service.name)
            if window == self._settings.context_window != facts.window:
                advice = "Raise context_window if the model holds more."
            raise Failure("overflow", reason, advice)
        return min(wanted, window - size) if window else wanted

    def _adapt(self, failure: Failure, tally: _Tally, as_text: bool) -> bool:
        """Give up something that the server said it lacks, if that is why it refused."""
        if failure.fault == "no_tools" and not as_text and self._service.tools != "native":
            self._native_tools = False
            return True
        if failure.fault == "overflow" and failure.said and self._facts and self._facts.server:
            failure.advice = faults.window_advice(self._facts.server)
        return self._turn_off_option(failure, tally)

    def _turn_off_option(self, failure: Failure, tally: _Tally) -> bool:
        if failure.fault not in ("rejected", "overflow"):
            return False
        for option, words in self._wire.options.items():
            if option not in {*self._off, *tally.given_up} and re.search(words, failure.said):
                tally.given_up[option] = failure.fault
                return True
        return False

    async def _lost_tools(self, request: Request, done: Done, tally: _Tally) -> bool:
        """Whether the server dropped the tools unseen, as a prompt that is too small suggests."""
        if self._native_tools is not None or not request.tools or not self._service.self_hosted:
            return False
        if done.turn.calls:
            self._native_tools = True
            return False
        whole, bare = history.estimate(request), history.estimate(replace(request, tools=()))
        if whole - bare < 200 or not 0 < tally.reported_input < (whole + bare) / 2:
            return False
        try:
            return not await self._try_tools(request.agent, tally)
        except Failure:
            return False

    async def _probe(self) -> probe.ServerFacts | None:
        return await probe.facts(self._connection, self._id)

    def _learn(self, facts: probe.ServerFacts | None) -> None:
        self._facts = facts
        if facts and self._native_tools is None:
            self._native_tools = facts.tools

    async def _await_loading(self) -> None:
        """A model that is not in memory has no context size yet, so ask again."""
        if self._facts and not self._facts.loaded:
            if self._facts.server == "ollama":
                await probe.load_ollama(self._connection, self._id)
            self._learn(await self._probe())

"""The tool loop that every agent works in."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from kourai_tui.conversation.calls import MAX_REPLY, Caller, Looped
from kourai_tui.conversation.history import Conversation
from kourai_tui.events import Notice, Outcome
from kourai_tui.providers.base import Done, ProviderError, Request, ToolCall, ToolResult, Turn
from kourai_tui.providers.textcalls import split_calls

REPEATS = 3
_POLLING = ("task_status", "shell_tasks")
_EDITS = ("edit_file", "write_file", "delete_file")
# Counts and line numbers are not among these: "4 errors" and then "3 errors" is progress.
_VOLATILE = re.compile(
    r"""
    0x[0-9a-f]+                      # an address
    | \d+:\d\d:\d\d                  # a time of day
    | \d+\.\d+                       # a measured value
    | \d+\ ?(?:[nµum]?s|sec\w*)\b    # a duration
    | \d{5,}                         # a process id, a port or a timestamp
    | (?<=pytest-)\d+                # the number of pytest's temporary folder
    """,
    re.VERBOSE,
)
_CUT_OFF = (
    "Your reply hit the output limit before its last call was complete, so none of its calls was "
    "run. Make fewer or smaller ones: write a long file in parts, adding each with edit_file."
)


@dataclass(frozen=True)
class Work:
    """`stopped` says why the loop ended before the agent was done."""

    text: str
    stopped: str = ""

    @property
    def outcome(self) -> Outcome:
        return "stopped" if self.stopped else "done"


@dataclass(frozen=True)
class Loop:
    """
    Attributes:
        run_tools: Appends a result for every call, even when cancelled.
        news: Text to add before the next request: the user's steering, a folder's rules.
        forget: Called when output that she read has left the conversation.
    """

    caller: Caller
    max_steps: int
    run_tools: Callable[[Sequence[ToolCall], list[ToolResult]], Awaitable[None]]
    news: Callable[[Sequence[ToolCall]], str] = lambda calls: ""
    forget: Callable[[], None] = lambda: None
    shown: bool = True
    on_text: Callable[[str], None] | None = None

    async def run(self, talk: Conversation) -> Work:
        seen = Counter[tuple[str, str, str]]()
        text = ""
        for _ in range(self.max_steps):
            done = await self._request(talk)
            turn = _with_printed_calls(done, talk)
            talk.turns.append(turn)
            text = turn.text or text
            if isinstance(done, Looped):
                return Work("", "the model kept repeating itself")
            if done.stop == "refusal" and not turn.calls:
                return Work(text, "the model refused")
            if not turn.calls:
                if not (news := self.news(())):
                    return Work(text, "the reply hit the output limit" * (done.stop == "length"))
                talk.say(news)
                continue
            results = await self._answer(talk, turn.calls, cut_off=done.stop == "length")
            for call, result in zip(turn.calls, results, strict=True):
                key = (call.name, _canonical(call.arguments), _gist(result))
                if call.name in _EDITS and not result.is_error and key not in seen:
                    seen = Counter({k: n for k, n in seen.items() if k[0] in _EDITS})
                seen[key] += call.name not in _POLLING
                if seen[key] >= REPEATS:
                    return Work(text, f"the same {call.name} call was made {REPEATS} times")
        return Work(text, f"the limit of {self.max_steps} steps was reached (see `max_steps`)")

    async def _answer(
        self, talk: Conversation, calls: Sequence[ToolCall], cut_off: bool
    ) -> list[ToolResult]:
        results: list[ToolResult] = []
        room, news = await self.caller.room(talk.agent), ""
        try:
            if not cut_off:
                await self.run_tools(calls, results)
            news = self.news(calls)
        finally:
            excuse = _CUT_OFF if cut_off else "This call was interrupted. Nothing was run."
            results += [ToolResult(call.id, excuse, True) for call in calls[len(results) :]]
            if talk.add_results(results, news, room):
                self.forget()
        return results

    async def _request(self, talk: Conversation) -> Done:
        for last_try in (False, False, True):
            await self._fit(talk)
            reply = min(MAX_REPLY, await self.caller.window(talk.agent) - talk.tokens())
            request = Request(talk.agent, talk.system, tuple(talk.turns), talk.tools, reply)
            try:
                done = await self.caller.call(request, shown=self.shown, on_text=self.on_text)
                break
            except ProviderError as error:
                if error.fault != "overflow" or last_try:
                    raise
                self.caller.overflowed(talk.agent, talk.tokens())
        talk.calibrate(done.usage.input_tokens)
        return done

    async def _fit(self, talk: Conversation) -> None:
        room = await self.caller.room(talk.agent)
        if talk.tokens() <= room:
            return
        self.forget()
        if talk.drop_output(room) and talk.tokens() <= room * 0.9:
            return
        if len(talk.turns) > 1:
            self.caller.emit(Notice(f"{talk.agent.title()}'s history is summarised to make room."))
            talk.restart(await self.caller.summarise(talk.agent, talk.record()))
        if talk.tokens() > room:
            talk.restart("")
        if talk.tokens() > room:
            window = await self.caller.window(talk.agent)
            raise ProviderError(
                "overflow",
                f"{talk.agent.title()} needs about {talk.tokens() + window - room:,} tokens for "
                f"the order, its rules and her tools, and the model has {window:,}. Give the "
                "server a larger context (OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp), "
                "set `context_window` if that figure is wrong, or shorten the order.",
            )


def _with_printed_calls(done: Done, talk: Conversation) -> Turn:
    """A call that the model printed as text is checked and run like any other."""
    if done.turn.calls or not talk.tools or isinstance(done, Looped):
        return done.turn
    text, calls = split_calls(done.turn.text, [tool.name for tool in talk.tools])
    numbered = (dataclasses.replace(call, id=f"{call.id}_{len(talk.turns)}") for call in calls)
    return Turn("assistant", text, tuple(numbered)) if calls else done.turn


def _gist(result: ToolResult) -> str:
    """The result without what differs between two runs that fail the same way."""
    return _VOLATILE.sub("", result.text) if result.is_error else result.text


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments

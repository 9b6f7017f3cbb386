"""What an MCP client can ask for: the file tools in the forge, the proof and the validators."""

import asyncio
import contextlib
import dataclasses
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, model_validator

from kourai_tui import events, tracing
from kourai_tui.agents import document
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.claims.check import check_all
from kourai_tui.agents.claims.project import Project
from kourai_tui.agents.prose import Source
from kourai_tui.agents.slop.screen import screen
from kourai_tui.core.cancellation import whole
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import clip
from kourai_tui.events import Kind, Result
from kourai_tui.forge import diff
from kourai_tui.frontends import lines
from kourai_tui.orders import outcome
from kourai_tui.proof.prover import Prover
from kourai_tui.proof.revision import prove_since
from kourai_tui.proof.verdict import strictest
from kourai_tui.providers.base import ToolCall, ToolResult
from kourai_tui.state.keys import mask
from kourai_tui.tools import arguments, registry
from kourai_tui.tools.base import AccessClaim, Args, Tool, ToolError
from kourai_tui.tools.filesystem import textfile

# The client works with the coder's kit, under her name.
AGENT = "techne"
FILE_TOOLS = registry.named(
    "read_file", "grep", "glob", "list_dir", "edit_file", "write_file", "delete_file"
)


@dataclass(frozen=True)
class Answer:
    text: str
    data: Mapping[str, Any] | None = None
    ok: bool = True


Handler = Callable[[Any], Awaitable[Answer]]


class Nothing(Args):
    pass


class Prove(Args):
    revision: str = Field("", description="Prove the user's own files against this, such as HEAD")
    kind: Kind | None = Field(None, description="Hold the change to this bar")


class Prose(Args):
    text: str = Field("", max_length=2_000_000)
    path: str = Field("", description="A file of the project; with text, only its name")

    @model_validator(mode="after")
    def _complete(self) -> "Prose":
        if not (self.text or self.path):
            raise ValueError("give text or path")
        return self

    def claim(self) -> AccessClaim:
        return AccessClaim(
            self.path, reads="" if self.text else self.path, also_ruled_as="read_file"
        )


class Counter:
    """The forge is held for one call at a time, so `kourai accept` can run in between."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.forge = bench, bench.forge
        self._own: dict[str, Handler] = {}
        self.tools = {tool.name: tool for tool in FILE_TOOLS}
        self._offer("diff", Nothing, self._diff)
        self._offer("prove", Prove, self._prove, read_only=False)
        self._offer("slop", Prose, self._slop)
        self._offer("claims", Prose, self._claims)

    def _offer(self, name: str, args: type[Args], handler: Handler, read_only: bool = True) -> None:
        """The handler's docstring is what the client's model reads."""
        self._own[name], description = handler, " ".join((handler.__doc__ or "").split())
        self.tools[name] = dataclasses.replace(
            self.tools["read_file"],
            name=name,
            description=description,
            args=args,
            read_only=read_only,
        )

    async def call(self, name: str, given: Mapping[str, Any]) -> Answer:
        try:
            if name not in self.tools:
                raise ToolError(f"There is no tool {name!r}. There are: {', '.join(self.tools)}.")
            edits = name not in self._own and not self.tools[name].read_only
            async with self._in_the_forge(edits):
                return await self._run(self.tools[name], json.dumps(given))
        except KouraiError as error:
            return Answer(str(error), ok=False)
        except OSError as error:
            return Answer(f"{name} failed: {error.strerror or error}.", ok=False)

    async def _run(self, tool: Tool, given: str) -> Answer:
        if tool.name not in self._own:
            results: list[ToolResult] = []
            await self.bench.toolbox.run(AGENT, [ToolCall("mcp", tool.name, given)], results)
            return Answer(results[0].text, ok=not results[0].is_error)
        with tracing.tool(tool.name, "mcp"):
            args = arguments.parse(tool, given)
            await self.bench.toolbox.gate.admit(AGENT, tool.name, args.claim())
            return await self._own[tool.name](args)

    @contextlib.asynccontextmanager
    async def _in_the_forge(self, edits: bool) -> AsyncIterator[None]:
        forge = self.forge

        def enter() -> None:
            with forge.held():
                forge.sync()
                if edits:
                    forge.begin(forge.ledger.kind, forge.ledger.orders)
                forge.acquire()
                stack.push_async_callback(lambda: whole(asyncio.to_thread(leave)))

        def leave() -> None:
            try:
                if edits:
                    tip = forge.snapshot()
                    forge.finish(tip, forge.ledger.result if tip == forge.ledger.tip else None)
            finally:
                forge.release()

        async with contextlib.AsyncExitStack() as stack:
            await whole(asyncio.to_thread(enter))
            yield

    async def _diff(self, args: Nothing) -> Answer:
        """Show the changes that wait in the forge for the user to accept."""
        diffs = await asyncio.to_thread(self.forge.changes)
        text = clip(mask(diff.unified(diffs)), 200_000) or "No change is waiting."
        return Answer(text, {"files": [file.path for file in diffs]})

    async def _prove(self, args: Prove) -> Answer:
        """Measure a change with programs: tests before and after, whether a new test fails on the
        old code, tampering, coverage and lint. It proves the changes that wait in the forge, or
        where there are none, the user's uncommitted ones."""
        bench, forge = self.bench, self.forge
        if args.revision or not forge.waiting:
            revision = args.revision or "HEAD"
            diffs, proof = await prove_since(
                forge.start, revision, bench.settings, bench.emit, args.kind
            )
            result = outcome.result_of((), diffs, proof)
            result = result if diffs else Result("none", f"No file changed since {revision}.")
        else:
            prover = await asyncio.to_thread(Prover, forge, bench.trial, bench.emit)
            async with contextlib.AsyncExitStack() as stack:
                stack.push_async_callback(prover.close)
                kind = strictest(forge.ledger.kind, args.kind)
                await prover.begin(kind, "\n".join(forge.ledger.orders), needs_baseline=False)
                check, proof = await prover.prove()
            result = outcome.result_of((), check.shape.diffs, proof)
            await whole(asyncio.to_thread(forge.finish, check.tip, result))
        return Answer(lines.report(result), events.to_json(result))

    async def _slop(self, args: Prose) -> Answer:
        """Find marketing and vague wording in a text or a file. No model is called."""
        source = await asyncio.to_thread(self._source, args)
        report = await asyncio.to_thread(screen, source.text, source.path, self.bench.settings.slop)
        return Answer(report.text, report.to_json())

    async def _claims(self, args: Prose) -> Answer:
        """Check the files, symbols, imports and test results that a text or a file names against
        the project. No model is called, and citations are not looked up."""
        forge, workspace = self.forge, self.bench.workspace

        def check() -> Answer:
            known = forge.store.paths(forge.ledger.tip)
            project = Project(workspace.root, workspace.cwd, self.bench.trial.python, {}, known)
            proof = forge.waiting.proof if forge.waiting else None
            report = check_all([self._source(args)], project, proof)
            return Answer(report.text, report.to_json())

        return await asyncio.to_thread(check)

    def _source(self, args: Prose) -> Source:
        if args.text:
            return Source(document.Document(args.text, "utf-8").text, args.path or "<text>")
        path = self.bench.toolbox.gate.floor.locate(args.path, write=False)
        small = path.is_file() and path.stat().st_size <= textfile.EDIT_BYTES
        if not small or not (found := document.read(path.read_bytes())):
            raise ToolError(f"{args.path} is not a text file of up to 10 MiB.")
        return Source(found.text, args.path)

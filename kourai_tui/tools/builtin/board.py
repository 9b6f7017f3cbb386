"""The tools for the project's issue board and the visible task list."""

import asyncio
from typing import Literal

from pydantic import Field

from kourai_tui.core.plaintext import count
from kourai_tui.events import Todo, Todos
from kourai_tui.state.board import Board, BoardError, Issue, Status
from kourai_tui.state.keys import mask
from kourai_tui.tools.agent_groups import FILE_EDITORS
from kourai_tui.tools.base import Args, Reply, tool
from kourai_tui.tools.call import Call

MAX_LISTED = 200
MAX_TITLE = 200
MAX_BODY = 20_000
MAX_TODOS = 50
_ISSUE_STATUS_OF_TODO: dict[str, Status] = {
    "pending": "open",
    "in_progress": "in_progress",
    "completed": "closed",
}


class IssueList(Args):
    """The arguments of `issue_list`."""

    query: str = ""
    include_closed: bool = False


class IssueGet(Args):
    """The arguments of `issue_get`."""

    id: int


class IssueCreate(Args):
    """The arguments of `issue_create`."""

    title: str = Field(max_length=MAX_TITLE)
    body: str = Field("", max_length=MAX_BODY)


class IssueUpdate(IssueGet):
    """The arguments of `issue_update`. What is None stays as it is."""

    title: str | None = Field(None, max_length=MAX_TITLE)
    body: str | None = Field(None, max_length=MAX_BODY)
    status: Status | None = None


class IssueClose(IssueGet):
    """The arguments of `issue_close`."""

    note: str = Field("", max_length=MAX_BODY)


class TodoItem(Args):
    """One entry of the task list."""

    text: str = Field(min_length=1, max_length=MAX_TITLE)
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodoWrite(Args):
    """The arguments of `todo_write`."""

    todos: list[TodoItem] = Field(max_length=MAX_TODOS)


def _issue_line(issue: Issue) -> str:
    part = f" (part of #{issue.parent})" if issue.parent else ""
    return f"#{issue.id} [{issue.status}] {issue.title}{part}"


@tool("Board", IssueList, agents=("hephaestus", "metis"), limits="The newest 200.", read_only=True)
async def issue_list(call: Call, args: IssueList) -> Reply:
    """List the issues on the project's board."""
    board = call.shared.board
    issues = await asyncio.to_thread(board.issues, closed=args.include_closed, query=args.query)
    rows = [_issue_line(issue) for issue in issues[-MAX_LISTED:]]
    if len(issues) > MAX_LISTED:
        rows.append(f"[Partial: the newest {MAX_LISTED} of {len(issues)}. Give a query.]")
    return Reply("\n".join(rows) or "No issues.", count(len(issues), "issue"))


@tool("Board", IssueGet, agents=("hephaestus", "metis"), limits="One issue.", read_only=True)
async def issue_get(call: Call, args: IssueGet) -> Reply:
    """Read an issue from the board."""
    issue = await asyncio.to_thread(call.shared.board.get, args.id)
    return Reply(f"{_issue_line(issue)}\n{issue.body}".strip(), issue.title)


@tool(
    "Board",
    IssueCreate,
    agents=("hephaestus", *FILE_EDITORS),
    limits="200 characters of title, 20,000 of body. An open issue of that title is added to.",
)
async def issue_create(call: Call, args: IssueCreate) -> Reply:
    """Put a problem that you noticed but left alone on the project's board."""
    create = call.shared.board.create
    issue = await asyncio.to_thread(create, mask(args.title), mask(args.body), author=call.agent)
    return Reply(_issue_line(issue), f"#{issue.id}")


@tool("Board", IssueUpdate, agents=("hephaestus",), limits="As `issue_create`.")
async def issue_update(call: Call, args: IssueUpdate) -> Reply:
    """Change an issue's title, body or status."""
    title = None if args.title is None else mask(args.title)
    body = None if args.body is None else mask(args.body)
    update = call.shared.board.update
    issue = await asyncio.to_thread(update, args.id, title=title, body=body, status=args.status)
    return Reply(_issue_line(issue), issue.status)


@tool("Board", IssueClose, agents=("hephaestus",), limits="20,000 characters of note.")
async def issue_close(call: Call, args: IssueClose) -> Reply:
    """Close an issue, with a note on why."""
    issue = await asyncio.to_thread(call.shared.board.close, args.id, mask(args.note))
    return Reply(_issue_line(issue), issue.status)


@tool(
    "Meta",
    TodoWrite,
    agents=("techne",),
    limits="50 items. Mirrored to the board with `board.mirror_todos` and `board.parent_issue`.",
)
async def todo_write(call: Call, args: TodoWrite) -> Reply:
    """Replace the task list that the user sees. Only for work of several steps."""
    todos = tuple(Todo(mask(item.text), item.status) for item in args.todos)
    call.shared.emit(Todos(todos))
    completed = sum(todo.status == "completed" for todo in todos)
    summary = f"{completed} of {len(todos)} done"
    settings = call.shared.settings.board
    if settings.mirror_todos and settings.parent_issue:
        try:
            await asyncio.to_thread(
                _mirror_todos, call.shared.board, settings.parent_issue, todos, call.agent
            )
        except BoardError as error:
            summary += f"; not mirrored: {error}"
    return Reply(summary, summary)


def _mirror_todos(board: Board, parent: int, todos: tuple[Todo, ...], author: str) -> None:
    """Keep one child of the `parent` issue for each todo, matched by title."""
    known = {issue.title: issue for issue in board.issues(closed=True) if issue.parent == parent}
    for todo in todos:
        title = " ".join(todo.text.split())
        issue = known.get(title) or board.create(title, author=author, parent=parent)
        if issue.status != _ISSUE_STATUS_OF_TODO[todo.status]:
            board.update(issue.id, status=_ISSUE_STATUS_OF_TODO[todo.status])

"""The editor's side of the Agent Client Protocol."""

import asyncio

from acp import schema


class Editor:
    """Takes the answers in turn; None leaves a question open until the turn is cancelled."""

    def __init__(self, *answers):
        self.answers, self.updates, self.questions = list(answers), [], []
        self.cancelled = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, [option.name for option in options]))
        if (name := self.answers.pop(0)) is None:
            await self.cancelled.wait()
            return schema.RequestPermissionResponse(outcome={"outcome": "cancelled"})
        chosen = next(option.option_id for option in options if option.name == name)
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    @property
    def text(self):
        return "".join(update.content.text for update in self.of("agent_message_chunk"))

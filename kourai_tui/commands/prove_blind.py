"""The model behind `kourai prove --blind`, and what it cost."""

import contextlib
import sys
from collections.abc import AsyncIterator

from kourai_tui.agents.blind_audit import BlindAudit
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.meter import Meter
from kourai_tui.core.errors import ConfigError
from kourai_tui.events import Emit
from kourai_tui.frontends import lines, printing
from kourai_tui.providers.models import Models
from kourai_tui.state.settings import Settings


@contextlib.asynccontextmanager
async def auditing(settings: Settings, order: str | None, show: Emit) -> AsyncIterator[BlindAudit]:
    """What has the blind tests written. At the end, their cost goes to standard error."""
    models = Models(settings)
    if models.hint:
        raise ConfigError(f"--blind needs a model. {models.hint}")
    meter = Meter()
    caller = Caller(models, meter, meter.counting(show), settings.budget)
    try:
        yield BlindAudit(caller, order or "")
    finally:
        await models.close()
        if meter.total.input_tokens:
            printing.write(f"\n{lines.cost(meter.total)}", sys.stderr)

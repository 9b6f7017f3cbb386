"""Written replies for a character who is spoken to when no model is connected."""

from __future__ import annotations

import re
from datetime import datetime
from random import Random

from kourai_tui.core.cast import CAST
from kourai_tui.game import bonds, dialogue, story
from kourai_tui.game.progress import MAIDENS, Progress, SpokenLine

_SMALL_TALK = re.compile(
    r"\W*$|\W*(hi|hello|hey|yo|good (morning|afternoon|evening))\b\W*$"
    r"|.*\b(how are|how's it|how is it|how do you feel|how have you|what's (up|new)|you ok"
    r"|on your mind|about yourself|who are you|tell me something|advice|how am i)",
    re.DOTALL,
)


def reply(
    progress: Progress, who: str, text: str, now: datetime, rng: Random, romance: bool
) -> tuple[SpokenLine, ...]:
    text = text.lower().replace("’", "'")
    about = next((name for name in CAST if name != who and re.search(rf"\b{name}\b", text)), "")
    upset = max(MAIDENS, key=lambda name: progress.bonds[name].jealousy)
    nearest = story.closest(progress)
    facts = {
        **dialogue.world(progress, now, romance),
        "about": about,
        "closest": nearest.title() if progress.bonds[nearest].affinity >= bonds.CLOSE else "",
        "upset": upset.title() if progress.bonds[upset].jealousy >= bonds.HURT_AT else "",
    }
    topics = {
        "chat_thanks": re.search(r"\b(thanks?|well done|good (job|work)|nice work)\b", text),
        "chat_tired": re.search(r"\b(i'm|i am|so) (\w+ )?(tired|stuck|exhausted|frustrated)", text),
        "chat_about": about,
        "chat": _SMALL_TALK.match(text),
        "chat_other": True,
    }
    for topic, raised in topics.items():
        if raised and (said := dialogue.answer(progress, topic, facts, now, rng, who)):
            return said
    return ()

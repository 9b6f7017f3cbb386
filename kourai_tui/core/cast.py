"""Who the ten characters are, and how an `@name` finds one."""

CAST = {
    "hephaestus": "orchestrator",
    "metis": "planner",
    "techne": "coder",
    "dokimasia": "tester",
    "kallos": "stylist",
    "mneme": "scribe",
    "puck": "guide",
    "cupid": "coach",
    "aidos": "slop validator",
    "aletheia": "claim validator",
}
SPECIALISTS = ("metis", "techne", "dokimasia", "kallos", "mneme")
# These can change files, so an order with one of them ends in a proof.
EDITORS = frozenset({"techne", "dokimasia", "kallos"})
VALIDATORS = ("aidos", "aletheia")
# These only talk, and take no order.
TALKERS = ("puck", "cupid")
SHORT_NAMES = {
    "heph": "hephaestus",
    "met": "metis",
    "tech": "techne",
    "doki": "dokimasia",
    "kal": "kallos",
    "mne": "mneme",
    "puck": "puck",
    "cup": "cupid",
    "aid": "aidos",
    "ale": "aletheia",
}


def resolve(name: str) -> str | None:
    """The agent that a full or short name means, in any letter case."""
    name = name.strip().removeprefix("@").lower()
    return name if name in CAST else SHORT_NAMES.get(name)


def addressee(order: str) -> tuple[str | None, str]:
    """Split `@doki run it` into the agent and the rest. `@some/file.py` addresses nobody."""
    head, *rest = order.split(maxsplit=1) or [""]
    agent = resolve(head.rstrip(":,")) if head.startswith("@") else None
    if not agent:
        return None, order.strip()
    return agent, "".join(rest).strip()

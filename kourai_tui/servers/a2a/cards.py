"""Builds an agent's public card."""

import tomllib
from pathlib import Path

from a2a.types import a2a_pb2 as a2a

from kourai_tui import __version__
from kourai_tui.core.cast import CAST, SPECIALISTS
from kourai_tui.orders import wire


def card(agent: str, url: str) -> a2a.AgentCard:
    """The card that tells A2A clients what an agent does. Its wording is in `cards.toml`."""
    about = tomllib.loads(Path(__file__).with_name("cards.toml").read_text("utf-8"))[agent]
    skills = [
        a2a.AgentSkill(
            id=about["skill"],
            name=about["skill"].replace("-", " ").capitalize(),
            description=about["does"],
            tags=[CAST[agent]],
            examples=[about["example"]],
        )
    ]
    if agent in SPECIALISTS:
        stage = a2a.AgentSkill(
            id="stage",
            name="Stage",
            description="Does her stage of another Kourai's order, on the files that it sends.",
            tags=["kourai"],
            input_modes=[wire.JSON, wire.PACK],
            output_modes=[wire.JSON, wire.PACK],
        )
        skills.append(stage)
    bearer = a2a.SecurityScheme(
        http_auth_security_scheme=a2a.HTTPAuthSecurityScheme(scheme="bearer")
    )
    return a2a.AgentCard(
        name=agent.title(),
        description=f"Kourai's {CAST[agent]}. {about['does']}",
        version=__version__,
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=a2a.AgentCapabilities(streaming=True),
        security_schemes={"bearer": bearer},
        security_requirements=[a2a.SecurityRequirement(schemes={"bearer": a2a.StringList()})],
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain", "application/json", "text/x-diff"],
        skills=skills,
    )

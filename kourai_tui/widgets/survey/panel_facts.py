"""Words what is known of the Shield's panels."""

from collections.abc import Sequence

from rich.text import Text

from kourai_tui.core.plaintext import count
from kourai_tui.survey.panels import COVERED, ShieldPanel
from kourai_tui.survey.picture.metals import colour, tally
from kourai_tui.widgets.rows import Row, line, wrap
from kourai_tui.widgets.survey.monster_art import species_of
from kourai_tui.widgets.survey.shield_art import PATTERNS

_BAR_CELLS = 10
_SWATCH_SHADE = 9
_MEANINGS = {
    "clay": "no test runs it",
    "bronze": f"under {COVERED:.0%} of it is run",
    "silver": "covered, but flawed",
    "gold": "covered and clean",
    "changed": "since it was measured",
    "unmeasured": "so nothing is claimed",
}


def swatch(state: str, no_colour: bool) -> Text:
    """A sample of how a state is drawn on the Shield."""
    if no_colour:
        return line(PATTERNS[state])
    return line(("█", colour(state, _SWATCH_SHADE)))


def legend(panels: Sequence[ShieldPanel], width: int, no_colour: bool) -> list[Row]:
    """How many panels there are of each metal. No entry is split between rows."""
    texts = [Text()]
    for state, number in tally(panels).items():
        words = (f" {number:,} {state}  ", "" if number else "muted")
        entry = line(swatch(state, no_colour), words)
        if texts[-1].cell_len + entry.cell_len > width + 2:
            texts.append(Text())
        texts[-1] += entry
    return [Row(text) for text in texts]


def facts(panel: ShieldPanel, width: int, no_colour: bool, most_details: int) -> list[Row]:
    """The panel's name, its metal and its measurements, with a few monsters and findings."""
    rows = wrap((panel.path, "bold"), width)[-2:]
    metal = line(swatch(panel.metal, no_colour), (f" {panel.metal.title()}", "bold"))
    rows.append(Row(line(metal, (f"  {_MEANINGS[panel.metal]}", "muted"))))
    if panel.coverage is not None:
        filled = int(panel.coverage * _BAR_CELLS)
        bar = line(("━" * filled, "good"), ("─" * (_BAR_CELLS - filled), "rule"))
        run = f" {int(panel.coverage * 100)}% of {count(panel.size, 'statement')}"
        rows.append(Row(line(bar, run)))
    monsters = [
        f"{each.line}: {species_of(each.kind).name} in {each.function}" for each in panel.monsters
    ]
    findings = [each.removeprefix(f"{panel.path}:") for each in panel.findings]
    monsters = monsters[: most_details - min(len(findings), most_details // 2)]
    if panel.faults_tried:
        tried = f"{count(panel.faults_tried, 'fault')} planted"
        loose = f", {count(len(panel.monsters), 'monster')}" if panel.monsters else ""
        rows.append(Row(line(tried, (loose, "bad"))))
        rows += _details(monsters)
    if panel.findings:
        rows.append(Row(line((count(len(panel.findings), "lint or type finding"), "warn"))))
        rows += _details(findings[: most_details - len(monsters)])
    if panel.changes and most_details:
        rows.append(Row(line((f"Changed in {count(panel.changes, 'recent commit')}", "muted"))))
    return rows


def _details(texts: Sequence[str]) -> list[Row]:
    return [Row(line((f"  {text}", "muted"))) for text in texts]

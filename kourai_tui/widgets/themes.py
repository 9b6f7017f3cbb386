"""Reads the themes, and paints rows in one."""

import functools
import tomllib
from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import App
from textual.strip import Strip
from textual.theme import Theme

from kourai_tui.core import bundled
from kourai_tui.core.errors import ConfigError
from kourai_tui.state import paths
from kourai_tui.widgets.rows import Row

DEFAULT = "forge"
_DEFAULT_LIGHT = "marble"
# The colours that stylesheets can use, as in `$gold`.
_CSS_COLOURS = ("ground", "raised", "rule", "muted", "gold")
_ONE_LINE = str.maketrans("\n\t", "  ")


class Painter(Console):
    """A theme's colours, and the means to paint rows in them.

    It is a Rich console only so that `Text.render` asks it for styles by the theme's names.
    """

    def __init__(self, name: str, dark: bool, colours: Mapping[str, str]) -> None:
        super().__init__(color_system=None, width=80, height=24)
        self.name = name
        self.dark = dark
        self.colours = colours
        self._styles: dict[str, Style] = {}

    def get_style(self, name: str | Style, *, default: Style | str | None = None) -> Style:
        """Resolve a style such as `bold gold on surface` to the theme's colours."""
        if isinstance(name, Style):
            return name
        if name not in self._styles:
            words = (self.colours.get(word, word) for word in name.split())
            self._styles[name] = Style.parse(" ".join(words))
        return self._styles[name]

    def paint(self, row: Row, width: int, base: Style) -> Strip:
        """Turn a row into exactly `width` cells on top of the style `base`."""
        inner = base + self.get_style(row.fill)
        room = max(0, width - row.gutter.cell_len - row.edge.cell_len)
        text = row.text
        # The spaces that wrapping leaves at the end of a row may overflow unmarked.
        if text.cell_len > room and len(text.plain.rstrip()) == len(text):
            text = text.copy()
            text.truncate(max(1, room), overflow="ellipsis")
        body = Segment.adjust_line_length(self._segments(text, inner), room, inner)
        segments = [*self._segments(row.gutter, base), *body, *self._segments(row.edge, base)]
        return Strip(segments).adjust_cell_length(width, base)

    def textual_theme(self, no_colour: bool) -> Theme:
        """Return the same theme for Textual's own widgets and the stylesheets."""
        colours = dict.fromkeys(self.colours, "ansi_default") if no_colour else self.colours
        shared = {name: colours[name] for name in _CSS_COLOURS}
        return Theme(
            self.name,
            primary=colours["gold"],
            accent=colours["gold"],
            warning=colours["warn"],
            error=colours["bad"],
            success=colours["good"],
            foreground=colours["text"],
            background=colours["ground"],
            surface=colours["surface"],
            panel=colours["raised"],
            dark=self.dark,
            ansi=no_colour,
            variables={
                **shared,
                "ansi-background": "ansi_default",
                "ansi-foreground": "ansi_default",
            },
        )

    def _segments(self, text: Text, base: Style) -> list[Segment]:
        return [
            Segment(piece.text.translate(_ONE_LINE), base + piece.style)
            for piece in text.render(self)
            if piece.text
        ]


def names() -> list[str]:
    """Return the names of the built-in themes and the user's own."""
    folders = (bundled.ASSETS / "themes", paths.config_dir() / "themes")
    return sorted({path.stem for folder in folders for path in folder.glob("*.toml")})


@functools.cache
def load(name: str, few_colours: bool = False) -> Painter:
    """Read a theme. `few_colours` prefers its variants for a terminal with 256 colours.

    A theme of the user's own needs only the colours in which it differs from a built-in one.
    """
    built_in = bundled.ASSETS / "themes" / f"{name}.toml"
    path = built_in if built_in.exists() else paths.config_dir() / "themes" / f"{name}.toml"
    try:
        data = tomllib.loads(path.read_text("utf-8"))
        dark = bool(data.get("dark", True))
        colours: dict[str, str] = {}
        if path != built_in:
            colours = {**load(DEFAULT if dark else _DEFAULT_LIGHT, few_colours).colours}
        colours = {**colours, **data["colours"]}
        if few_colours:
            colours = {**colours, **data.get("colours_256", {})}
        _check_colours(colours)
    except FileNotFoundError:
        raise ConfigError(f"There is no theme {name!r}. Choose {', '.join(names())}.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"The theme {path} needs a [colours] table of #RRGGBB: {error}") from None
    return Painter(name, dark, colours)


def _check_colours(colours: Mapping[str, str]) -> None:
    for key, colour in colours.items():
        if len(bytes.fromhex(colour[1:])) != 3 or colour[0] != "#":
            raise ValueError(f"{key} is not a colour like #F2C14E")


def apply(app: App[Any], name: str) -> None:
    """Switch the app to a theme. Raises ConfigError if it is missing or broken."""
    app.register_theme(load(name, _few_colours(app)).textual_theme(app.no_color))
    if app.is_running:
        app.theme = name
    else:  # spares the start a second parse of every stylesheet
        app.set_reactive(App.theme, name)
        app.stylesheet.set_variables(app.get_css_variables())


def of(app: App[Any]) -> Painter:
    """Return the painter for the app's theme."""
    return load(app.theme, _few_colours(app))


def _few_colours(app: App[Any]) -> bool:
    return app.console.color_system != "truecolor"

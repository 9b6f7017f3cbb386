"""Every key that can be rebound under `[ui.keys]`, and what it does."""

from collections.abc import Mapping

from kourai_tui.state.schema import suggestion

# For each screen: an action, its keys, and what it does.
KEYS = {
    "main": {
        "send": ("enter", "Send; steer a run; answer a card; review the waiting result"),
        "newline": ("ctrl+j,shift+enter,alt+enter", "New line (or end the line with \\)"),
        "complete": ("tab", "Complete; queue the draft during a run; turn to a card"),
        "stop": ("escape", "Stop the run, or close what is open"),
        "cancel": ("ctrl+c", "Clear the draft, or stop the run; twice quits"),
        "quit": ("ctrl+q", "Quit"),
        "palette": ("ctrl+p", "Command palette"),
        "history": ("ctrl+r", "Search earlier orders"),
        "editor": ("ctrl+g", "Write the draft in $EDITOR"),
        "fold": ("ctrl+o", "Unfold or fold tool output and reasoning"),
        "copy": ("ctrl+y", "Copy a message, code block, command or commit message"),
        "page_up": ("pageup", "Scroll up"),
        "page_down": ("pagedown", "Scroll down"),
        "top": ("ctrl+home", "Go to the start"),
        "bottom": ("ctrl+end", "Go to the end"),
        "help": ("f1", "Keys and commands"),
    },
    "review": {
        "accept": ("a", "Accept what is ticked"),
        "discard": ("d", "Discard the result"),
        "keep": ("escape,q", "Keep working; the result waits"),
        "tick": ("space", "Tick or untick the hunk"),
        "tick_file": ("f", "Tick or untick the file"),
        "comment": ("c", "Comment on the line"),
        "send_back": ("s", "Send the comments back"),
        "copy_commit": ("y", "Copy a commit message"),
        "next_line": ("down,j", "Next line"),
        "previous_line": ("up,k", "Previous line"),
        "next_hunk": ("n", "Next hunk"),
        "previous_hunk": ("p", "Previous hunk"),
        "next_file": ("tab,right", "Next file"),
        "previous_file": ("shift+tab,left", "Previous file"),
        "next_finding": ("m", "Next line that the proof marked"),
    },
}
_SHOWN = {"escape": "esc", "pageup": "pgup", "pagedown": "pgdn", "up": "↑", "down": "↓"}


class Keymap:
    """`problems` names each setting that binds nothing."""

    def __init__(self, own: Mapping[str, str]) -> None:
        known = {action: keys for table in KEYS.values() for action, (keys, _) in table.items()}
        self.problems = [
            f"`ui.keys.{action}` names no action.{suggestion(action, known)}"
            for action in own
            if action not in known
        ]
        self._keys = {a: own.get(a, k).replace(" ", "").split(",") for a, k in known.items()}
        self._actions = {
            (screen, key): action
            for screen, table in KEYS.items()
            for action in sorted(table, key=own.__contains__)  # the user's choice wins a clash
            for key in self._keys[action]
        }

    def action(self, screen: str, key: str) -> str:
        return self._actions.get((screen, key), "")

    def shown(self, action: str, every: bool = False) -> str:
        keys = self._keys[action]
        return ", ".join(_SHOWN.get(key, key) for key in (keys if every else keys[:1]))

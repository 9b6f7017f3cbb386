"""`kourai completion SHELL`: a completion script, generated from the parsers themselves."""

import argparse
import shlex
from collections.abc import Mapping

Parsers = Mapping[str, argparse.ArgumentParser]  # by command
_MAIN = ""  # the key of the parser for `kourai` itself


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    """Print the script for the chosen shell."""
    parsers: Parsers = args.parsers()
    if args.shell == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    print(_fish(parsers) if args.shell == "fish" else _bash(parsers))
    return 0


def _words(parser: argparse.ArgumentParser) -> list[str]:
    """What a parser accepts: its flags, and the choices of its positional arguments."""
    words: list[str] = []
    for action in parser._actions:
        words += map(str, action.option_strings or action.choices or ())
    return words


def _bash(parsers: Parsers) -> str:
    """The script for bash, which zsh can run too."""
    commands = [name for name in parsers if name != _MAIN]
    by_command = [f'    {name}) words="{" ".join(_words(parsers[name]))}" ;;' for name in commands]
    by_flag = [
        f'    {action.option_strings[-1]}) words="{" ".join(action.choices)}" ;;'
        for action in parsers[_MAIN]._actions
        if action.choices
    ]
    return "\n".join(
        [
            "_kourai() {",
            f'  local words="{" ".join([*commands, *_words(parsers[_MAIN])])}"',
            '  [ "$COMP_CWORD" -gt 1 ] && case "${COMP_WORDS[1]}" in',
            *by_command,
            "  esac",
            '  case "${COMP_WORDS[COMP_CWORD-1]}" in',
            *by_flag,
            "  esac",
            '  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))',
            "}",
            "complete -o default -F _kourai kourai",
        ]
    )


def _fish(parsers: Parsers) -> str:
    """The script for fish: a `complete` line for each command and each argument."""
    rows = []
    for name, parser in parsers.items():
        condition = "__fish_use_subcommand"
        if name != _MAIN:
            about = shlex.quote(parser.description or "")
            rows.append(f"complete -c kourai -f -n {condition} -a {name} -d {about}")
            condition = f"'__fish_seen_subcommand_from {name}'"
        for action in parser._actions:
            if options := _fish_options(action):
                about = shlex.quote(action.help or "")
                rows.append(f"complete -c kourai -n {condition} {options} -d {about}")
    return "\n".join(rows)


def _fish_options(action: argparse.Action) -> str:
    """The options of `complete` that offer an argument's long flag and its choices."""
    options = []
    if action.option_strings:
        options.append(f"-l {action.option_strings[-1].removeprefix('--')}")
    if action.choices:
        options.append(f"-x -a '{' '.join(action.choices)}'")
    return " ".join(options)

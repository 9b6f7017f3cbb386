"""`kourai completion SHELL`: a completion script, generated from the parsers themselves."""

import argparse
import shlex
from collections.abc import Mapping

Parsers = Mapping[str, argparse.ArgumentParser]


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    parsers: Parsers = args.parsers()
    if args.shell == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    print(_fish(parsers) if args.shell == "fish" else _bash(parsers))
    return 0


def _words(parser: argparse.ArgumentParser) -> list[str]:
    return [str(w) for a in parser._actions for w in a.option_strings or a.choices or ()]


def _bash(parsers: Parsers) -> str:
    commands = [name for name in parsers if name]
    by_command = [f'    {name}) words="{" ".join(_words(parsers[name]))}" ;;' for name in commands]
    by_flag = [
        f'    {action.option_strings[-1]}) words="{" ".join(action.choices)}" ;;'
        for action in parsers[""]._actions
        if action.choices
    ]
    return "\n".join(
        [
            "_kourai() {",
            f'  local words="{" ".join([*commands, *_words(parsers[""])])}"',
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
    rows = []
    for name, parser in parsers.items():
        when = f"'__fish_seen_subcommand_from {name}'" if name else "__fish_use_subcommand"
        if name:
            about = shlex.quote(parser.description or "")
            rows.append(f"complete -c kourai -f -n __fish_use_subcommand -a {name} -d {about}")
        for action in parser._actions:
            flag = f" -l {action.option_strings[-1][2:]}" if action.option_strings else ""
            choices = f" -x -a '{' '.join(action.choices)}'" if action.choices else ""
            if flag or choices:
                about = shlex.quote(action.help or "")
                rows.append(f"complete -c kourai -n {when}{flag}{choices} -d {about}")
    return "\n".join(rows)

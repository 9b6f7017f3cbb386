"""Tells a model at once that her edit broke a file's syntax, before she builds on it."""

import ast
import json
import sys
import tomllib
import warnings
from collections.abc import Callable

_MAX_CHARACTERS = 500_000
_PARSERS: dict[str, tuple[str, Callable[[str], object]]] = {
    ".py": ("Python {}.{}".format(*sys.version_info), ast.parse),
    ".json": ("JSON", json.loads),
    ".toml": ("TOML", tomllib.loads),
}


def warning(suffix: str, old: str, new: str) -> str:
    """Return a warning if an edit made a file unparsable, else an empty string.

    There is none if the old text did not parse either: it may be a template or a newer dialect.
    """
    if suffix not in _PARSERS or max(len(old), len(new)) > _MAX_CHARACTERS:
        return ""
    language, parse = _PARSERS[suffix]
    fault = _parse_error(parse, new)
    if not fault or (old and _parse_error(parse, old)):
        return ""
    return f"\nWarning: it does not parse as {language}: {fault}"


def _parse_error(parse: Callable[[str], object], text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error)
    return ""

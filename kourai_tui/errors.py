"""The errors that reach the user as a message, never as a traceback."""


class KouraiError(Exception):
    """A problem whose message names the cause and the way out."""

    exit_code = 2


class ConfigError(KouraiError):
    """A setting or a flag is wrong."""


class BudgetSpent(KouraiError):
    """The spending cap was reached."""

    exit_code = 3


def explain(error: OSError) -> str:
    """A refusal of the operating system, in words for the user."""
    what = f" {error.filename}" if error.filename else " a file"
    return (
        f"Could not use{what}: {error.strerror or error}. Your files are as they were. "
        "Free some space or fix the permissions, then try again."
    )

"""The errors that reach the user as a message, never as a traceback."""


class KouraiError(Exception):
    """A problem whose message names the cause and the way out."""

    exit_code = 2


class ConfigError(KouraiError):
    """A setting or a flag is wrong."""


class BudgetSpent(KouraiError):
    """The spending cap was reached."""

    exit_code = 3

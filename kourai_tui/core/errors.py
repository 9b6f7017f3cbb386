"""The errors that reach the user as a message, never as a traceback."""

import errno


class KouraiError(Exception):
    """A problem whose message names the cause and the way out."""

    exit_code = 2


class ConfigError(KouraiError):
    """A setting or a flag is wrong."""


class BudgetSpent(KouraiError):
    """The spending cap was reached."""

    exit_code = 3


class Interrupted(KouraiError):
    """The user stopped the work."""

    exit_code = 130


def explain(error: OSError) -> str:
    """A refusal of the operating system, in words for the user."""
    way_out = {
        "Free some space": (errno.ENOSPC, errno.EDQUOT),
        "Fix the permissions": (errno.EACCES, errno.EPERM),
        "Make that disk writable": (errno.EROFS,),
        "Move the file or folder that is in the way": (errno.ENOTDIR, errno.EISDIR, errno.EEXIST),
        "Raise the limit on open files with `ulimit -n`": (errno.EMFILE,),
        "Name a program that runs on this machine": (errno.ENOEXEC,),
    }
    step = next((words for words, codes in way_out.items() if error.errno in codes), "Mend that")
    return (
        f"Could not use {error.filename or 'a file'}: {error.strerror or error}. "
        f"Your files are as they were. {step}, then try again."
    )

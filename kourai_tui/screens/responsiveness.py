"""Tunes Python and Textual so that a key is echoed without a noticeable delay."""

import gc
import os
import sys

import textual.screen

_THREAD_SWITCH_SECONDS = 0.0002
_FRAMES_PER_SECOND = 240


def favour_keys() -> None:
    """Keep busy threads and the frame rate from making a key wait."""
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)  # a busy thread must hand the GIL back quickly
    # Textual rests for up to two periods after a paint, and a key that comes then has to wait.
    # Whatever moves by itself has a slower clock of its own.
    if "TEXTUAL_FPS" not in os.environ:
        vars(textual.screen)["UPDATE_PERIOD"] = 1 / _FRAMES_PER_SECOND


def resume_garbage_collection() -> None:
    """Turn the collector, which is off during the start, back on for new objects only.

    Searching what the start has loaded for garbage would be a visible pause, every time.
    """
    if not gc.isenabled():
        gc.freeze()
        gc.enable()

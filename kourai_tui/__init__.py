"""Kourai, a terminal coding companion that proves its work."""

__version__ = "0.1.0"

"""Decides whether a tool call may run.

`gate.py` is the entry point. It asks the floor (`floor.py`), then the user's rules
(`matching.py`), and where none matches, the mode (`mode.py`).
"""

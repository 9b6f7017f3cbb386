"""The slash commands, written once for the full interface, `--plain` and editors.

`table.py` lists them, `frontend.py` says what they may ask of a front end, and `dispatch.py`
runs the one that a typed line names.
"""

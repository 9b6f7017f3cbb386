"""The tools that agents call, and the machinery that runs them.

`builtin/` holds the tools themselves, `base.py` says what a tool is, and `toolbox.py` runs a call
after the gate in `permissions/` has allowed it. `filesystem/` and `network/` hold the code that
the tools are built on.
"""

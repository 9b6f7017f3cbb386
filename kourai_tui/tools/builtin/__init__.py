"""The tools that ship with Kourai. `registry.py` collects them from these modules.

A handler's docstring is the description that the model reads, so a change to it changes a prompt.
"""

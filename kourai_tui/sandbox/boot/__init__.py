"""Modules that run in the project's own interpreter, which may be as old as Python 3.7.

They are copied there by `boot_modules.py`, and can import nothing of Kourai's.
"""

"""Errors, the cast's names and text formatting. It imports nothing else of Kourai's."""

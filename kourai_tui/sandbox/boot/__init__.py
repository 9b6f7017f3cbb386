"""Modules that are copied into the project's interpreter. They use the standard library alone."""

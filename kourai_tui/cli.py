"""Parses the command line, then imports only the front end asked for."""

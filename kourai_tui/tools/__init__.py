"""The tool catalogue and its gate."""

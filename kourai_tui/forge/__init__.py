"""The private copy of a project, and the proof measured in it."""

"""Child processes, their confinement and the environment that they run in."""

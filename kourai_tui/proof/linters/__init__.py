"""Running a project's linters on what a change touched."""

"""Running a project's own tests on any tree of the store."""

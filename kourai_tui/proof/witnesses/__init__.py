"""The tests that pass now and fail on the old code, for the behaviour that changed."""

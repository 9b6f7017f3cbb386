"""A session, and the life cycle of each order in it."""

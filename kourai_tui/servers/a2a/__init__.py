"""`kourai serve`: the agents as A2A servers."""

"""The proof: what programs measured about a change, and the verdict."""

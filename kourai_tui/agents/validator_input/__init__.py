"""Prepares what Aidos and Aletheia read: picks the texts, decodes them, and masks their code."""

"""Runs: planning them, training them in parallel, and keeping and checking their records."""

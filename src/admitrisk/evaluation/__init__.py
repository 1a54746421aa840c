"""Metrics and comparisons, as pure functions of arrays."""

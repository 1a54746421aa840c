"""Normalising and grouping clinical codes."""

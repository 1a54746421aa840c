"""Stays, eligibility and the two questions."""

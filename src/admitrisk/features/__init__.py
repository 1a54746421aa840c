"""The sparse matrix and the visit sequences."""

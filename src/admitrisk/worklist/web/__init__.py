"""The worklist page and the API."""

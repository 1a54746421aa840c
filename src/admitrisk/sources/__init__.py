"""One module per input format, each yielding plain tables."""

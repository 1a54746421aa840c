"""The steps of compile_codes.py."""

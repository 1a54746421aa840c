"""Runs named SQL steps."""

from admitrisk.engine.duck import DuckEngine, connect, identifier, literal
from admitrisk.engine.steps import Engine, Steps, fetch_rows, has_rows, sql_list

__all__ = ["DuckEngine", "Engine", "Steps", "connect", "fetch_rows", "has_rows", "identifier", "literal", "sql_list"]

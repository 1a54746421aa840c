"""Runs named SQL steps."""

from admitrisk.engine.duck import DuckEngine, connect, identifier, literal
from admitrisk.engine.steps import Engine, Steps, listed, rows_of

__all__ = ["DuckEngine", "Engine", "Steps", "connect", "identifier", "listed", "literal", "rows_of"]

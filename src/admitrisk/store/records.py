"""A store's facts, ready to be asked questions of."""

from pathlib import Path

from admitrisk.engine import Engine
from admitrisk.store.gate import CLAIMS_LAG, Gate
from admitrisk.store.tagging import code_book, same_term, tag_codes


class Records:
    """An engine with `stored_<table>` attached, the gate on it, and the code tables."""

    def __init__(self, engine: Engine, claims_lag: int = CLAIMS_LAG, planned_lists: Path | None = None) -> None:
        self.engine = engine
        self.gate = Gate(engine, claims_lag)
        self.book = code_book(engine, planned_lists)
        self._tags: dict[str, str] = {}

    def tags(self, table: str) -> str:
        if table not in self._tags:
            self._tags[table] = tag_codes(self.engine, self.book, table)
        return self._tags[table]

    def tagged(self, table: str, facts: str, where: str = "true") -> str:
        """A subquery of `facts`, which came from the gate, with one row per fact and `tag` that meets `where`."""
        tags = f"(SELECT * FROM {self.tags(table)} WHERE {where})"
        return f"(SELECT f.*, t.tag FROM {facts} f JOIN {tags} t ON {same_term(table)})"

"""One consistent state of the store, in memory. A request uses the same one from start to end."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from admitrisk.codes import Sensitive
from admitrisk.lists import history, named_lists
from admitrisk.lists.history import SavedRun, stamp
from admitrisk.lists.listing import Listing
from admitrisk.lists.published import published
from admitrisk.outreach.database import Database
from admitrisk.outreach.roster import Flags, Roster
from admitrisk.outreach.statuses import Statuses
from admitrisk.store import Records, Store, manifest
from admitrisk.store.manifest import Manifest
from admitrisk.studies.study import sensitive_list
from admitrisk.worklist.auth.rights import Rights
from admitrisk.worklist.calls import DayCalls, day_calls
from admitrisk.worklist.discharges import Discharges
from admitrisk.worklist.patient_facts import Glossary
from admitrisk.worklist.web.search import SearchIndex

QUICK_TO_READ = 20_000_000  # bytes of tables. A request may wait for a smaller store to be read
Value = TypeVar("Value")


class Stamps(NamedTuple):
    """Each changes whenever what it names does."""

    tables: tuple
    day: date
    sensitive: tuple
    runs: tuple

    @classmethod
    def of(cls, store: Path, db: Database) -> Self:
        runs = tuple(map(stamp, history.files(store))), named_lists.revision(db)
        return cls(stamp(store / manifest.NAME), date.today(), stamp(store / "sensitive.toml"), runs)


@dataclass(frozen=True)
class StoreSnapshot:
    stamps: Stamps
    store: Store
    large: bool
    roster: Roster
    finder: SearchIndex
    statuses: Statuses
    discharges: Discharges
    sensitive: Sensitive
    glossary: Glossary
    runs: dict[str, list[SavedRun]]  # by list
    listings: dict[str, Listing]
    _known: dict[Hashable, tuple[Hashable, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, db: Database, stamps: Stamps, last: "StoreSnapshot | None") -> Self:
        """What has not changed since the `last` one is shared with it."""
        if last and (last.stamps.tables, last.stamps.day) == (stamps.tables, stamps.day):
            people = last.roster, last.finder, last.statuses, last.discharges
            return cls(stamps, last.store, last.large, *people, *_lists(last.store, db, stamps, last.roster, last))
        store = Store(path)
        with store.engine() as engine, ThreadPoolExecutor(1) as meanwhile:
            engine.view("stored_coverage", "SELECT * FROM filed_coverage LIMIT 0")  # slow to settle, and not shown
            roster = Roster.read(store, engine, records := Records(engine))
            discharges = meanwhile.submit(Discharges, records, roster)
            roster.position("")  # builds its index
            finder, statuses = SearchIndex(roster), Statuses(roster).refresh(db)
            lists = _lists(store, db, stamps, roster, last)
        return cls(stamps, store, is_large(path, store.manifest), roster, finder, statuses, discharges.result(), *lists)

    @property
    def code_tables(self) -> tuple[str, ...]:
        return code_tables(self.store.manifest)

    def once(self, key: Hashable, work: Callable[[], Value], version: Hashable = None) -> Value:
        """Work something out once for all requests, and again for a new version. Nobody may change the result."""
        found = self._known.get(key)
        if not found or found[0] != version:
            found = self._known[key] = version, work()
        return found[1]

    def seen_by(self, rights: Rights) -> Flags:
        return self.once(("seen", rights.limit and rights.limit.to_json()), lambda: rights.sees(self.roster))

    def lists(self, name: str | None) -> list[Listing]:
        """One list, or all of them."""
        return [self.listings[name]] if name else list(self.listings.values())

    def off_the_list(self) -> dict[str, Flags]:
        return self.once("off", lambda: self.roster.off_the_list(self.stamps.day))

    def unlisted(self) -> Flags:
        """Who is on no list, yet may be called."""
        listed = (listing.row_of >= 0 for listing in self.listings.values())
        return self.once("unlisted", lambda: ~np.any([*self.off_the_list().values(), *listed], axis=0))

    def calls(self, name: str | None) -> DayCalls:
        today, unlisted = date.today(), None if name else self.unlisted()
        version = self.statuses.last_change, today
        return self.once(("calls", name), lambda: day_calls(self.lists(name), self.statuses, today, unlisted), version)

    def warm(self) -> None:
        """What requests would otherwise each work out for themselves, all at once."""
        for listing in self.listings.values():
            listing.reasons(unmask=False)
            listing.what_changed(unmask=False)
        self.finder.matching(self.lists(None), "a", unmask=False)


def _lists(
    store: Store, db: Database, stamps: Stamps, roster: Roster, last: StoreSnapshot | None
) -> tuple[Sensitive, Glossary, dict[str, list[SavedRun]], dict[str, Listing]]:
    if last and (last.stamps.sensitive, last.code_tables) == (stamps.sensitive, code_tables(store.manifest)):
        sensitive, glossary = last.sensitive, last.glossary
    else:
        glossary = Glossary(sensitive := sensitive_list(store))
    return sensitive, glossary, *published(store.path, db, roster, sensitive)


def code_tables(tables: Manifest) -> tuple[str, ...]:
    """The files of the site's own, which change what a code means."""
    return (*tables.names("code_map"), *tables.names("drug_classes"))


def is_large(store: Path, tables: Manifest) -> bool:
    return sum(size for name in tables.names() for size in stamp(store / "data" / name)[2:]) > QUICK_TO_READ

"""Adding deliveries to a store."""

import copy
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from admitrisk import progress
from admitrisk.engine import literal
from admitrisk.errors import InputError
from admitrisk.store import identities, restating
from admitrisk.store.changes import count_changes, other_birth_dates
from admitrisk.store.dated_rosters import merge_dated
from admitrisk.store.delivery import Delivery
from admitrisk.store.incoming import IncomingDelivery
from admitrisk.store.layout import MESSAGES, attach
from admitrisk.store.manifest import LoadRecord, Receipt, Snapshot
from admitrisk.store.merging import SITE_FORMATS, merge_facts, merge_site_table
from admitrisk.store.schema import FACTS, LINKED, PLAIN, SITE, TABLES
from admitrisk.store.unmatched_ids import unmatched_warnings
from admitrisk.store.unused_rows import count_unused
from admitrisk.store.versions import assign_versions, count_split_corrections
from admitrisk.store.writing import StoreTransaction, transaction

# A roster's rows are dated by their delivery once the feed has any of these tables. Nobody has rows before they are in
# `people`, so a feed's first people are history whenever they come.
_DATED_AFTER = {
    "people": ("people",),
    "coverage": ("coverage", *FACTS),
    "attributes": ("attributes", "coverage", *FACTS),
}


class _Target(NamedTuple):
    """Where a delivery's rows go."""

    feeds: list[str]
    replaced: list[str]  # those of them that it is a full extract of
    partial: Sequence[str]  # tables of which it has only a part
    received: date | None


class StoreLoader:
    """One load, of one or more deliveries. Readers build their tables on `db`, with `scratch` for working files.

    There they can also read the store as it stands, as `stored_<table>`, `filed_<table>` and `aliases`.
    """

    def __init__(self, draft: StoreTransaction, force: bool) -> None:
        self._draft, self._force = draft, force
        self.db, self.scratch = draft.engine.db, draft.scratch
        self._replaced: set[tuple[str, str]] = set()
        self._accidents: list[str] = []
        self.warnings: list[str] = []
        self.record: LoadRecord | None = None
        manifest = draft.manifest
        self._before = Snapshot(copy.deepcopy(manifest.files), manifest.people_columns, len(manifest.deliveries))
        manifest.keep_for_undo(self._before)
        attach(draft.engine, draft.path, manifest)

    def add(
        self,
        delivery: Delivery,
        *,
        feed: str | None = None,
        source: str | None = None,
        received: date | None = None,
        replace: bool = False,
    ) -> Receipt:
        manifest = self._draft.manifest
        feed, received = feed or delivery.feed, received or delivery.received
        delivery.source = source or ("claims" if feed and self._only_claims(feed) else delivery.source)
        number, established = len(manifest.deliveries) + 1, self._established(received, FACTS)
        incoming = IncomingDelivery(self._draft.engine, delivery, number, feed, received, established, self._keep)
        incoming.read()
        tables = list(incoming.rows)
        named, own = self._feeds(tables, feed or delivery.source)
        replaced = own if replace else []
        new = dict.fromkeys(tables, 0)
        with progress.step("Storing"):
            if "people" in tables and manifest.names("people"):
                self._accidents += other_birth_dates(self._draft)
            is_sites = replace and delivery.format in SITE_FORMATS
            for table in (t for t in tables if t in SITE):
                new[table] = merge_site_table(self._draft, table, replace=is_sites and self._is_first(table, ""))
            if delivery.restatement:
                new |= restating.restate(self._draft, own[0], number, delivery.restatement, tables, replace=replace)
            merged = [] if delivery.restatement else tables
            if "encounters" in merged:  # or later messages would bring back what a full extract removed
                for name in replaced:
                    manifest.files.get(MESSAGES, {}).pop(name, None)
            if "crosswalk" in tables:
                identities.resolve_crosswalk(self._draft)
            new |= self._merge(merged, _Target(named, replaced, delivery.partial, received))
            if any(table in FACTS for table in merged):
                incoming.oddities += count_split_corrections(self._draft.engine, tables)
            self._keep_out_the_forgotten(tables)
            attach(self._draft.engine, self._draft.path, manifest)
            oddities = incoming.oddities + count_unused(self._draft.engine, incoming.number, tables)
        manifest.people_columns = list(dict.fromkeys([*manifest.people_columns, *incoming.people_columns]))
        receipt = Receipt(
            number=incoming.number,
            format=delivery.format,
            feeds=named,
            loaded=date.today().isoformat(),
            received=received.isoformat() if received else None,
            replace=replace,
            rows=incoming.rows,
            new=new,
            oddities=dict(oddities),
            notes=delivery.notes,
            simulated=delivery.simulated,
            set_aside=delivery.set_aside,
            options=delivery.restatement.options if delivery.restatement else None,
        )
        manifest.deliveries.append(receipt)
        return receipt

    def kept_messages(self, feed: str, *, replace: bool) -> tuple[str, dict[str, Any]]:
        """A view of a feed's messages so far, and the options with which they were read."""
        manifest = self._draft.manifest
        numbers = [] if replace else manifest.message_deliveries(feed)
        options = manifest.deliveries[numbers[-1] - 1].options if numbers else None
        return self._draft.hold(MESSAGES, [feed] if numbers else [], "kept"), options or {}

    def finish(self, files: Sequence[str] = ()) -> LoadRecord:
        """Record what the load has done, once its last delivery is in. Refuse what looks like an accident."""
        draft = self._draft
        receipts, new = draft.manifest.deliveries[self._before.deliveries :], Counter[str]()
        for receipt in receipts:
            new.update(receipt.new)
        changes = count_changes(draft, self._before, new, replaced=any(receipt.replace for receipt in receipts))
        if accidents := ", and ".join([*self._accidents, *changes.accidents]):
            what = f"This load looks like an accident: it {accidents}."
            if draft.commits and not self._force:
                raise InputError(
                    f"{what}\nCheck that the files are whole and are this feed's. If it is meant, add --force."
                )
            self.warnings.append(what if self._force else f"{what} Without --force it would be refused.")
        if new.keys() & {"people", "exclusions", "crosswalk"}:
            # An export's crosswalk, or a payer's, rightly lists ids that no row has any longer.
            typed = any("crosswalk" in each.rows and each.format in ("plain", "mapping") for each in receipts)
            self.warnings += unmatched_warnings(draft.engine, examples=True, unused_ids=typed)
        tables = [table for table in TABLES if table in new or changes.removed[table]]
        added, changed, removed = (
            {table: counts[table] for table in tables} for counts in (changes.added, changes.changed, changes.removed)
        )
        self.record = LoadRecord(
            number=len(draft.manifest.deliveries),
            day=date.today().isoformat(),
            made=datetime.now(UTC).isoformat(),
            received=max((receipt.received for receipt in receipts if receipt.received), default=None),
            feeds=sorted({feed for receipt in receipts for feed in receipt.feeds}),
            files=list(files),
            added=added,
            changed=changed,
            removed=removed,
        )
        draft.manifest.loads.append(self.record)
        return self.record

    def _keep(self, name: str, table: str, sql: str) -> None:
        if table in FACTS:
            self._draft.engine.spool(name, sql, self.scratch / f"{name}-{len(self._draft.manifest.deliveries)}.parquet")
        else:
            self._draft.engine.table(name, sql)

    def _only_claims(self, feed: str) -> bool:
        """A feed of claims stays one when --source is forgotten, or its next delivery would escape the claims lag."""
        union = " UNION ".join(f"SELECT DISTINCT source FROM {self._draft.hold(table, [feed])}" for table in FACTS)
        return self.db.sql(union).fetchall() == [("claims",)]

    def _established(self, received: date | None, tables: tuple[str, ...]) -> list[str]:
        """The feeds that have their history in any of these tables. Loads with the first one's date are history too."""
        manifest = self._draft.manifest
        first_dates: dict[str, str | None] = {}
        for receipt in manifest.deliveries:
            if any(receipt.rows.get(table) for table in tables):
                first_dates = dict.fromkeys(receipt.feeds, receipt.received) | first_dates
        holding = {name for table in tables for name in manifest.files.get(table, {})}
        return sorted(name for name in holding if first_dates.get(name) != str(received))

    def _feeds(self, tables: list[str], default: str) -> tuple[list[str], list[str]]:
        """The feeds that get rows, and those of them whose extract this is, which alone --replace may touch.

        An extract belongs to its encounters' feeds, or failing that to its other facts', or else to its coverage's.
        """
        found = {
            table: {row[0] for row in self.db.sql(f"SELECT DISTINCT feed FROM incoming_{table}").fetchall()}
            for table in tables
            if table in PLAIN and table != "people"
        }
        facts = set().union(*(names for table, names in found.items() if table in FACTS))
        own = sorted(found.get("encounters") or facts or found.get("coverage") or found.get("attributes") or [default])
        if "people" in tables and default not in own:
            # `people` states no source, so it goes with the rest of the extract.
            refiled = f"SELECT * REPLACE ({literal(own[0])} AS feed) FROM incoming_people"
            self._draft.engine.table("refiled", refiled)
            self._draft.engine.view("incoming_people", "FROM refiled")
        return sorted(set(own).union(*found.values())) if set(tables) & set(PLAIN) else [], own

    def _is_first(self, table: str, feed: str) -> bool:
        """When one load brings several deliveries, they replace the feed together."""
        first = (table, feed) not in self._replaced
        self._replaced.add((table, feed))
        return first

    def _merge(self, tables: list[str], target: _Target) -> dict[str, int]:
        """Merge the rosters and the facts, each table beside another, and count the new rows."""
        draft, new = self._draft, Counter[str]()
        facts, waiting = [table for table in tables if table in FACTS], list[str]()
        if facts and target.replaced:
            identities.follow_merged_charts(draft, facts, target.replaced)

        def find_versions() -> None:
            for table in ("encounters", *LINKED):
                draft.hold(table, target.feeds)
            waiting.extend(assign_versions(draft.engine, facts, replace=bool(target.replaced)))

        def roster(table: str) -> None:
            dated = established[table]
            for feed in target.feeds:
                replacing = feed in target.replaced and table not in target.partial and self._is_first(table, feed)
                day = target.received if feed in dated else None
                new[table] += merge_dated(draft, table, feed, day, replace=replacing)

        def fact(table: str) -> None:
            new[table] = sum(self._merge_facts(table, feed, facts, waiting, target) for feed in target.feeds)

        established = {t: self._established(target.received, _DATED_AFTER[t]) for t in tables if t in _DATED_AFTER}
        first = [find_versions] * bool(facts) + [partial(roster, table) for table in established]
        draft.engine.side_by_side(operator.call, first)
        draft.engine.side_by_side(fact, FACTS if facts else ())
        return {table: count for table, count in new.items() if table in tables}

    def _merge_facts(self, table: str, feed: str, delivered: list[str], waiting: list[str], target: _Target) -> int:
        kept = [_NOT_WAITING] * (table in waiting)
        whole = table in delivered and table not in target.partial
        if feed in target.replaced and not whole and self._draft.files(table, feed):
            if table not in delivered:
                progress.warn(f"The extract has no {table}, so feed {feed} keeps those that it has.")
            if table in LINKED and "encounters" in delivered:
                kept.append(_NOT_ORPHANED)
        if table not in delivered and not kept:
            return 0
        replacing = whole and feed in target.replaced and self._is_first(table, feed)
        return merge_facts(self._draft, table, feed, replace=replacing, kept=" AND ".join(kept))

    def _keep_out_the_forgotten(self, tables: list[str]) -> None:
        manifest = self._draft.manifest
        columns = [("person_id", table) for table in tables if table in identities.PERSONAL]
        if not (manifest.forgotten and columns):
            return
        columns += [("other_id", "crosswalk")] * ("crosswalk" in tables)
        ids = " UNION ".join(f"SELECT DISTINCT {column} AS id FROM read_{table}" for column, table in columns)
        returned = self.db.sql(f"SELECT id FROM ({ids}) WHERE {identities.is_forgotten(manifest, 'id')}").fetchall()
        if returned:
            identities.erase(self._draft, f"SELECT unnest({literal([row[0] for row in returned])})")


_CLAIM = "e.feed = o.feed AND e.person_id = o.person_id AND e.encounter_id = o.encounter_id"
_NOT_WAITING = f"""NOT (o.source = 'claims' AND o.version IS NULL
    AND EXISTS (SELECT 1 FROM distinct_versions e WHERE {_CLAIM}))"""
# A code goes with its encounter, or with its claim's version, when the new extract no longer has that.
_NOT_ORPHANED = f"""(NOT EXISTS (SELECT 1 FROM held_encounters e WHERE {_CLAIM}) OR EXISTS (
    SELECT 1 FROM versioned_encounters e WHERE {_CLAIM} AND coalesce(e.version = o.version, true)))"""


@contextmanager
def loading(
    store: str | Path, memory: str | None = None, *, force: bool = False, dry_run: bool = False
) -> Iterator[StoreLoader]:
    """Commit every delivery added in the block, or none."""
    with transaction(Path(store), memory) as draft:
        draft.commits = not dry_run
        yield (loader := StoreLoader(draft, force))
        if not loader.record:
            loader.finish()

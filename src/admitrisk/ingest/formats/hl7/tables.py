"""The plain tables of the people whom new messages name, from all their messages."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import date
from itertools import chain, groupby

import pyarrow as pa

from admitrisk.ingest import clinical
from admitrisk.ingest.formats.hl7.messages import MERGES, AdtMessage
from admitrisk.ingest.formats.hl7.options import FeedOptions
from admitrisk.ingest.formats.hl7.replay import Replay
from admitrisk.ingest.formats.hl7.times import day
from admitrisk.ingest.parsing.context import Context
from admitrisk.ingest.parsing.spool import Spool

_VERSION = "person_id encounter_id known_date:date"
_COLUMNS = {
    "people": "person_id known_date:date birth_date:date sex death_date:date deceased:flag name phone language",
    "encounters": f"{_VERSION} setting start_date:date end_date:date facility discharge_status obstetric:flag"
    " planned:flag via_emergency:flag cancelled:flag",
    "diagnoses": f"{_VERSION} system code rank:number",
    "procedures": f"{_VERSION} system code date:date",
    "hospice": f"{_VERSION} start_date:date end_date:date",
    "crosswalk": "other_id person_id",
}
_STRANGERS = "messages use someone's id for a patient of another hospital and birth date, so they were passed over"


def restated_tables(
    context: Context, kept: str, new: str, options: FeedOptions, everyone: bool
) -> tuple[dict[str, str], str]:
    """The tables, and a table of the ids whose rows they are."""
    columns = "person_id, other_id, content"
    messages = context.view(
        f"SELECT {columns}, false AS is_new FROM {kept} UNION ALL SELECT {columns}, true FROM {new}"
    )
    linked = context.view(
        f"""SELECT m.*, coalesce(l.family, person_id) AS family
        FROM {messages} m LEFT JOIN {_linked_ids(context, messages)} l USING (person_id)"""
    )
    touched = context.table(f"FROM {linked} WHERE {everyone} OR family IN (SELECT family FROM {linked} WHERE is_new)")
    filed = dict(context.db.sql(_CROSSWALK.format(touched)).fetchall())
    rows = context.db.execute(_MESSAGES.format(touched))
    with ExitStack() as files:
        spools = {name: files.enter_context(closing(Spool(context.scratch, its))) for name, its in _COLUMNS.items()}
        for _, found in groupby(chain.from_iterable(iter(lambda: rows.fetchmany(10_000), [])), key=lambda row: row[0]):
            family = [(AdtMessage(**_BLANK | json.loads(text)), is_new, born) for _, text, is_new, born in found]
            fresh = [message for message, is_new, _ in family if is_new]
            strangers = _strangers([(message, born) for message, _, born in family])
            context.oddities[_STRANGERS] += sum(id(each) in strangers for each in fresh)
            replay = Replay([each for each, _, _ in family if id(each) not in strangers], options.patient_classes)
            for table, row in replay.rows():
                spools[table].add(row)
            context.oddities += replay.oddities(fresh)
            # Only a new merge writes the crosswalk, so that a site's correction of an old one stands.
            if any(each.event in MERGES for each in fresh):
                for other_id, person_id in _links(replay.survivors, filed):
                    spools["crosswalk"].add({"other_id": other_id, "person_id": person_id})
        views = {name: context.view(f"FROM {spool.finish()}") for name, spool in spools.items()}
    if context.oddities[_STRANGERS]:
        context.warn(
            "Hospitals in this feed give one id to different people. Name an id that they share with --person-id."
        )
    marks = clinical.hospice_procedures(f"FROM {views.pop('hospice')}")
    views["procedures"] = context.view(f"FROM {views['procedures']} UNION ALL BY NAME {marks}")
    tables = {
        name: view for name, view in views.items() if name in ("people", "encounters") or context.any(f"FROM {view}")
    }
    return tables, context.table(f"SELECT DISTINCT person_id FROM {touched}")


_BLANK = {"sender": "", "control_id": ""}
_CROSSWALK = """SELECT other_id, arg_max(person_id, (delivery, position)) FROM filed_crosswalk
    WHERE other_id IN (SELECT unnest([person_id, other_id]) FROM {} WHERE other_id IS NOT NULL) GROUP BY other_id"""
# With the birth date that the site's own roster gives.
_MESSAGES = """SELECT family, content, is_new, born FROM {} LEFT JOIN (
        SELECT person_id, max(birth_date) AS born FROM filed_people
        WHERE withdrawn IS NULL AND feed NOT IN (SELECT DISTINCT feed FROM kept_messages) GROUP BY person_id
    ) USING (person_id) ORDER BY family, is_new, content"""


def _linked_ids(context: Context, messages: str) -> str:
    """A table of each id that a merge or a moved visit names, and one id for all those that are linked to it."""
    pairs = context.db.sql(f"SELECT DISTINCT person_id, other_id FROM {messages} WHERE other_id IS NOT NULL").fetchall()
    families: dict[str, set[str]] = {}
    for one, other in pairs:
        joined = families.get(one, {one}) | families.get(other, {other})
        families |= dict.fromkeys(joined, joined)
    columns = {"person_id": list(families), "family": [min(family) for family in families.values()]}
    context.db.register("linked_ids", pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))))
    return context.table("linked_ids")


def _strangers(messages: list[tuple[AdtMessage, date | None]]) -> set[int]:
    """The id() of each message from an authority that gives a person's id to someone with another birth date.

    The id belongs to the one that agrees with the site's roster, or else to the first.
    """
    births: dict[str, dict[str, set[date]]] = {}
    roster = {message.person_id: born for message, born in messages}
    for message in sorted((message for message, _ in messages), key=lambda each: (each.sent, _issuer(each))):
        if born := message.person.get("birth_date"):
            births.setdefault(message.person_id, {}).setdefault(_issuer(message), set()).add(day(born))
    others = set()
    for person, issuers in births.items():
        own = max(issuers.values(), key=lambda days: roster[person] in days)
        others |= {(person, issuer) for issuer, days in issuers.items() if not days & own}
    return {id(message) for message, _ in messages if (message.person_id, _issuer(message)) in others}


def _issuer(message: AdtMessage) -> str:
    return message.authority or message.sender


def _links(survivors: dict[str, str], filed: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Rows of the crosswalk. Where the site's own rows lead from a merged chart to a member, they still do."""
    for survivor in sorted(set(survivors.values())):
        merged = sorted(id for id, to in survivors.items() if to == survivor and id != survivor)
        yield from ((id, survivor) for id in merged)
        members = list(dict.fromkeys(filed[id] for id in [survivor, *merged] if filed.get(id, id) not in survivors))
        if members or survivor in filed:
            yield from ((id, [*members, survivor][0]) for id in [survivor, *members[1:]])

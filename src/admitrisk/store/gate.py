"""The as-of gate: the one way from stored facts to anything that a model sees."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from admitrisk.codes import DEATH_STATUSES
from admitrisk.engine import Engine, Steps, has_rows, literal, sql_list
from admitrisk.store.schema import DAY_OF, LINKED, PHARMACY

SQL = Steps(__file__, "gate.sql")
ROSTERS = Steps(__file__, "rosters.sql")
ATTRIBUTES = Steps(__file__, "attributes.sql")

ALWAYS, NEVER = date(1900, 1, 1), date(9999, 12, 31)
LOOK_BACK = 12  # months
ALL_HISTORY = 12 * 200
CLAIMS_LAG = 3  # months
LONGEST_LAG = 24
LATE_ROSTER = 90  # days for which the spans with which a roster ran out still count
ACUTE = ("inpatient", "observation", "emergency")
# The order of an encounter's versions that became known on one day. The load and the gate must agree on it. The
# columns after `end_date` only make it the same on every run.
AMONG_EQUALS = """delivery, cancelled, end_date NULLS FIRST, start_date, setting DESC, facility NULLS FIRST,
    discharge_status NULLS FIRST, drg NULLS FIRST, obstetric NULLS FIRST, planned NULLS FIRST,
    via_emergency NULLS FIRST"""

_STAYS = ("inpatient",)
_CODE = ["feed", "source", "person_id", "system", "code", "date", "at_encounter"]
_COLUMNS = {
    "encounters": ["feed", "source", "person_id", "version", "setting", "start_date", "facility", "via_emergency"],
    "diagnoses": [*_CODE, "rank"],
    "procedures": [*_CODE, "rank"],
    "medications": [*_CODE, "name"],
    "measurements": ["feed", "source", "person_id", "name", "value", "unit", "date", "known"],
    "costs": ["feed", "source", "person_id", "amount", "category", "date", "at_encounter"],
}
_LINK = "feed, person_id, encounter_id, version, setting, start_date, end_date, cancelled, known, superseded, revised"
_NAMES_ONE = "encounter_id IS NOT NULL"
_AT_DISCHARGE = ("end_date", "discharge_status", "drg", "obstetric", "planned")


def system_on(system: str, day: str) -> str:
    """SQL that settles an ICD code valid in both versions by its date. The United States changed on 2015-10-01."""
    by_date = f"CASE WHEN {day} < DATE '2015-10-01' THEN 'icd9' ELSE 'icd10' END"
    return f"CASE WHEN {system} = 'icd' THEN {by_date} ELSE {system} END"


def known_on(day: str, row: str = "") -> str:
    """SQL for the day on which a stored row of this day's care became known, or NULL if that was at once. It uses $lag.

    Where the row's date is only assumed, a claim takes the claims lag, unless it was delivered sooner.
    """
    return f"""CASE WHEN {row}basis <> 'assumed' THEN {row}known_date
        WHEN {row}source = 'claims' THEN least({row}known_date, add_months({day}, $lag)) END"""


def details_query(rows: str, columns: Sequence[str]) -> str:
    latest = (f"nullif(max_by(v.details[{literal(name)}], v.place), '') AS c{n}" for n, name in enumerate(columns))
    return ROSTERS("visible_details", rows=rows, columns=", ".join(["r.row_id", *latest]))


class Gate:
    """Turns `stored_<table>` into people, coverage and facts as they were visible or as they finally stand.

    The tables `persons` and `spans` are final. Like `final`, they are for outcomes and never for features.
    """

    def __init__(self, engine: Engine, claims_lag: int = CLAIMS_LAG) -> None:
        self.engine, self.claims_lag = engine, claims_lag
        self._values = {"lag": claims_lag, "never": NEVER, "always": ALWAYS, "allowance": LATE_ROSTER}
        self._made = 0
        self._since: dict[date, str] = {}
        self._found: dict[tuple[str, str], bool] = {}
        engine.view(
            "dated_encounters",
            SQL("dated_encounters", known=known_on("coalesce(end_date, start_date)")),
            **self._values,
        )
        engine.repeated("revised", SQL("encounter_digests"))
        engine.table("revisions", SQL("revisions", among_equals=AMONG_EQUALS))
        engine.view("versions", SQL("versions"), **self._values)
        engine.table("died_in_care", SQL("died_in_care", statuses=sql_list(DEATH_STATUSES)))
        engine.view("stated_people", ROSTERS("stated_people"), **self._values)
        core = "person_id, birth_date, sex, death_date, deceased, known, superseded, place, is_first"
        engine.table("person_versions", f"SELECT {core} FROM stated_people")
        for step in ("persons", "span_versions", "spans"):
            engine.table(step, ROSTERS(step), **self._values)
        engine.view("attribute_versions", ATTRIBUTES("attribute_versions"), **self._values)

    def people(self, rows: str) -> str:
        """Name a view of what each of `rows` knew of its person: row_id, birth_date, sex, dead and on_file."""
        return self._roster("visible_people", rows=rows)

    def details(self, rows: str, columns: Sequence[str]) -> str:
        """Name a view of some display columns as each of `rows` knew them: row_id, then c0, c1 and so on."""
        name = self._name("visible_details")
        self.engine.view(name, details_query(rows, columns))
        return name

    def coverage(self, rows: str, months: int = 0) -> str:
        """Name a view of the spans that each of `rows` knew to be in force, or to have been in the `months` before.

        It has row_id, index_date, source, payer, start_date and end_date, which is the index date for a span in force.
        """
        late = self._name("late_rosters")
        self.engine.table(late, ROSTERS("late_rosters", rows=rows), **self._values)
        return self._roster("visible_spans", months, rows=rows, late=late)

    def ever_covered(self, rows: str) -> str:
        """Name a view of the row_id of each of `rows` that knew of any coverage begun by its index date."""
        return self._roster("ever_covered", rows=rows)

    def attributes(self, rows: str, source: str | None = None) -> str:
        """Name a view of the attributes that each of `rows` knew to hold: row_id, name, value, date and known."""
        name, of_source = self._name("visible_attributes"), " AND source = $source" * bool(source)
        self.engine.view(name, ATTRIBUTES("visible_attributes", rows=rows) + of_source, source=source)
        return name

    def _roster(self, step: str, months: int = 0, **tables: str) -> str:
        name = self._name(step)
        self.engine.view(name, ROSTERS(step, **tables), months=months, **self._values)
        return name

    def visible(
        self,
        table: str,
        rows: str,
        *,
        months: int = LOOK_BACK,
        source: str | None = None,
        where: str = "true",
        of_stays: bool = False,
        acute: bool = False,
        linked: bool = False,
    ) -> str:
        """Name a view of the facts that each of `rows` (row_id, person_id, index_date) may see.

        The look-back is `months`, plus the lag for claims. `where` narrows the stored rows first, for speed; for
        encounters it applies once their versions are settled. `of_stays` keeps only inpatient encounters, or their
        codes, and `acute` those of any acute setting. Such codes, and `linked` ones, come with their encounter's
        `version` and `setting`.
        """
        windows, name = self._name("windows"), self._name(f"visible_{table}")
        self.engine.table(windows, SQL("windows", rows=rows), months=months, **self._values)
        edges = self.engine.fetch(f"SELECT min(claims_from) AS a, min(index_date) AS b FROM {windows}")
        first_day, first_index = (column[0].as_py() or NEVER for column in edges.columns)
        # A code with no date of its own takes its encounter's, so then every encounter in the look-back matters.
        undated = self._has_undated(table)
        where = f"({where}) AND ({DAY_OF[table]} >= DATE '{first_day.isoformat()}'{' OR date IS NULL' * undated})"
        columns = [f"f.{column}" for column in _COLUMNS[table]]
        if table == "encounters":
            where += f" AND NOT (setting = 'other' AND coalesce(facility, '') = '{PHARMACY}')"  # a fill is no visit
            columns += [f"CASE WHEN f.end_date < w.index_date THEN f.{c} END AS {c}" for c in _AT_DISCHARGE]
        elif table in LINKED and (of_stays or acute or linked):
            columns += ["f.version", "f.setting"]
        settings = ACUTE if acute else _STAYS * of_stays
        since = None if settings else first_day if undated else first_index
        facts = self._facts(table, where, settings, since)
        if linked and not settings and table in LINKED and self._any(table, _NAMES_ONE):
            facts = f"({SQL('with_settings', codes=facts)})"
        sql = SQL("visible", columns=", ".join(columns), facts=facts, windows=windows, day=DAY_OF[table])
        sql += " AND f.source = $source" * bool(source)
        self.engine.view(name, self._paid_once(table, sql, "row_id"), source=source)
        return name

    def final(self, table: str, *, where: str = "true", of_stays: bool = False) -> str:
        """Name a view of everything in the store, in its last version. This is for outcomes, never for features."""
        name = self._name(f"final_{table}")
        # A stay's codes go with the stay, even where they are dated at a discharge recorded after the death.
        # What was paid counts whenever it is dated.
        always = table == "costs" or (of_stays and table in LINKED)
        in_life = "true" if always else f"f.{DAY_OF[table]} <= coalesce(p.death_date, $never)"
        # A dated cost needs its encounter only if that was corrected or cancelled.
        since = NEVER if table == "costs" and not of_stays and not self._has_undated(table) else None
        sql = SQL("final", facts=self._facts(table, where, _STAYS * of_stays, since), in_life=in_life)
        self.engine.view(name, self._paid_once(table, sql, "person_id"), **self._values)
        return name

    def _paid_once(self, table: str, sql: str, unit: str) -> str:
        """Costs add up, so unlike other facts they would double if two feeds told of the same care."""
        shared = table == "costs" and self._any(table, "feed <> (SELECT min(feed) FROM stored_costs)")
        return SQL("paid_once", costs=sql, unit=unit) if shared else sql

    def _facts(self, table: str, where: str, settings: tuple[str, ...], since: date | None = None) -> str:
        """Of encounters in these acute `settings` or, with none, all."""
        name = self._name(f"dated_{table}")
        versions = self._acute if settings else "versions"
        if table == "encounters":
            sql = f"SELECT * FROM {versions} WHERE NOT cancelled AND ({where})"
        elif table == "measurements":
            sql = f"{SQL('dated_measurements', known=known_on('date'))} WHERE {where}"
        else:
            if self._any(table, _NAMES_ONE):
                own = self._unsettled(since) if since else versions
                versions = f"(SELECT {_LINK} FROM {own} UNION ALL SELECT {_LINK} FROM {self._borrowed})"
            else:
                versions = "(SELECT * FROM versions LIMIT 0)"
            codes = f"(SELECT * FROM stored_{table} WHERE {where}{f' AND {_NAMES_ONE}' * bool(settings)})"
            said = [column for column in _COLUMNS[table][3:] if column not in ("date", "at_encounter")]
            sql = SQL(
                "dated_codes",
                codes=codes,
                versions=versions,
                stored=", ".join(f"c.{column}" for column in said),
                shown=", ".join(f"{system_on(c, 'date')} AS {c}" if c == "system" else c for c in said),
                known=known_on("date"),
            )
        self.engine.view(name, sql + f" AND setting IN ({sql_list(settings)})" * bool(settings), **self._values)
        return name

    def _unsettled(self, since: date) -> str:
        if since not in self._since:
            self._since[since] = self._name("unsettled")
            self.engine.table(self._since[since], SQL("unsettled"), since=since, never=NEVER)
        return self._since[since]

    def _has_undated(self, table: str) -> bool:
        return table in LINKED and self._any(table, f"{_NAMES_ONE} AND date IS NULL")

    def _any(self, table: str, where: str) -> bool:
        if (table, where) not in self._found:
            self._found[table, where] = has_rows(self.engine, f"stored_{table}", where)
        return self._found[table, where]

    @cached_property
    def _acute(self) -> str:
        self.engine.table("acute_versions", SQL("acute_versions", acute=sql_list(ACUTE)))
        return "acute_versions"

    @cached_property
    def _borrowed(self) -> str:
        linked = (table for table in LINKED if self._any(table, _NAMES_ONE))
        feeds = " UNION ".join(f"SELECT DISTINCT feed FROM stored_{table}" for table in linked)
        self.engine.table("borrowed_stays", SQL("borrowed_stays", acute=self._acute, feeds=feeds))
        return "borrowed_stays"

    def _name(self, stem: str) -> str:
        self._made += 1
        return f"{stem}_{self._made}"

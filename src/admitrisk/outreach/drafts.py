"""What has been typed on a patient's page and not yet saved. It is patient data, so it is kept here, not in a browser.

Each form gets a random key when it is shown. The key lets its holder write that one draft and read nothing, so the
words can be kept even after the session has ended or the server has restarted. Saving the form ends the key.

A form that opens with an earlier draft takes that draft's place only if it has not changed since. So two tabs never
overwrite each other.
"""

import hashlib
import json
import secrets
from datetime import UTC, datetime, timedelta

from admitrisk.outreach.database import Database, now

UNTOUCHED_LIFE = timedelta(7)  # of a form in which nothing was typed


def open_form(db: Database, account: int, ids: list[str]) -> tuple[str, dict[str, str]]:
    """A new key, and the fields of the account's latest draft about this person."""
    found = db.read(
        """SELECT key, typed FROM drafts WHERE account = ? AND person_id IN (SELECT value FROM json_each(?))
            AND typed IS NOT NULL ORDER BY at DESC, rowid DESC LIMIT 1""",
        [account, json.dumps(ids)],
    )
    if not found:
        return new_key(db, account, ids[0]), {}
    return new_key(db, account, ids[0], _digest(*found[0])), json.loads(found[0]["typed"])


def new_key(db: Database, account: int, person_id: str, opened_with: str = "") -> str:
    key, too_old = f"{secrets.token_urlsafe(24)}.{opened_with}", (datetime.now(UTC) - UNTOUCHED_LIFE).isoformat()
    with db.writing(durable=False) as writer:
        writer.execute("DELETE FROM drafts WHERE account = ? AND typed IS NULL AND at < ?", [account, too_old])
        writer.execute("INSERT INTO drafts VALUES (?, ?, ?, NULL, ?)", [key, account, person_id, now()])
    return key


def keep(db: Database, key: str, typed: dict[str, str]) -> bool:
    """False if the key has ended."""
    with db.writing(durable=False) as writer:
        theirs = """SELECT o.key, o.typed FROM drafts d JOIN drafts o USING (account)
            WHERE d.key = ? AND d.typed IS NULL AND o.typed IS NOT NULL"""
        for other, words in writer.execute(theirs, [key]).fetchall():
            if key.endswith(f".{_digest(other, words)}"):
                writer.execute("UPDATE drafts SET typed = NULL WHERE key = ?", [other])
        values = [json.dumps(typed) if typed else None, now(), key]
        return bool(writer.execute("UPDATE drafts SET typed = ?, at = ? WHERE key = ?", values).rowcount)


def _digest(key: str, typed: str) -> str:
    return hashlib.sha256((key + typed).encode()).hexdigest()[:16]


def author(db: Database, key: str) -> int | None:
    return next((row[0] for row in db.read("SELECT account FROM drafts WHERE key = ?", [key])), None)


def end(db: Database, key: str) -> None:
    with db.writing() as writer:
        writer.execute("DELETE FROM drafts WHERE key = ?", [key])


def unsaved(db: Database, account: int) -> dict[str, str]:
    """The words of each of the account's drafts, by person."""
    sql = "SELECT person_id, typed FROM drafts WHERE account = ? AND typed IS NOT NULL ORDER BY at"
    typed = {row["person_id"]: json.loads(row["typed"]) for row in db.read(sql, [account])}
    return {person_id: each.get("note") or each.get("correction", "") for person_id, each in typed.items()}

"""The store's table of contents. Replacing it is what commits a load, since data files are never changed."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self

from admitrisk.errors import InputError
from admitrisk.files import private_file
from admitrisk.files.checksums import checksum, dump_with_checksum, load_with_checksum

FORMAT = 2
NAME = "store.json"
UNBORN = "first-load"  # stands in until the first load commits, which tells a killed one from a lost manifest
SET_ASIDE = "set-aside"  # the folder for rows that --skip-bad-rows left out
REPLACED = ".replaced-"  # between a store's name and a time, in the name under which `restore` keeps it
UNDO_DEPTH = 5  # loads, and days with loads
_DATA_FILE = re.compile(r"\w+-[0-9a-f]{32}(?P<format>-f\d+)?\.parquet")
_RESTORE = "Restore the store from a backup, or load your extracts into a new one."


@dataclass
class Receipt:
    """One delivery, as the store remembers it."""

    number: int
    format: str
    feeds: list[str]
    loaded: str  # the day of the load
    received: str | None
    replace: bool
    rows: dict[str, int]  # read, per table
    new: dict[str, int]  # of those, not already stored
    oddities: dict[str, int]
    notes: list[str]
    simulated: bool
    set_aside: int
    options: dict[str, Any] | None = None  # only for a delivery of messages: how they were read


@dataclass
class LoadRecord:
    """One load, of one or more deliveries. It has the number of its last. Format 1 did not record what is None."""

    number: int
    day: str
    made: str | None  # the moment, in UTC
    received: str | None
    feeds: list[str]
    files: list[str]
    added: dict[str, int]  # by table
    changed: dict[str, int] | None
    removed: dict[str, int] | None

    def came_before(self, moment: datetime) -> bool:
        return not self.made or datetime.fromisoformat(self.made) <= moment


@dataclass
class Snapshot:
    """The tables before a load, which undoing it brings back."""

    files: dict[str, dict[str, list[str]]]
    people_columns: list[str]
    deliveries: int

    def names(self) -> list[str]:
        return [name for feeds in self.files.values() for names in feeds.values() for name in names]


@dataclass
class Manifest:
    format: int = FORMAT
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # by which a model knows its own training store
    # table -> feed -> file names. A site's own tables have the feed "".
    files: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)  # by file name
    replaced: list[str] = field(default_factory=list)  # by the last change, and kept for whoever was reading them
    deliveries: list[Receipt] = field(default_factory=list)
    loads: list[LoadRecord] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)  # see `keep_for_undo`
    undone: list[list[str]] = field(default_factory=list)  # from and until when each undone load was in the store
    people_columns: list[str] = field(default_factory=list)
    # Erased people are kept out by a salted digest of each id, so that the id itself is gone.
    salt: str = ""
    forgotten: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, store: Path) -> Self:
        try:
            saved = load_with_checksum(store / NAME, "store", FORMAT)
            receipts = saved["deliveries"] = [Receipt(**receipt) for receipt in saved["deliveries"]]
            saved["snapshots"] = [Snapshot(**snapshot) for snapshot in saved.get("snapshots", [])]
            saved["loads"] = [LoadRecord(**load) for load in saved.get("loads", [])] or [
                LoadRecord(r.number, r.loaded, None, r.received, r.feeds, [], r.new, None, None) for r in receipts
            ]
            saved["format"] = FORMAT
            return cls(**saved)
        except (FileNotFoundError, NotADirectoryError) as error:
            refuse_if_lost(store)
            raise InputError(
                f"There is no store at {store}. Run `admitrisk load PATH` first, or name another with --store."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot read the store at {store}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{store / NAME} is damaged.\n{_RESTORE}") from error

    def write(self, store: Path, name: str = NAME) -> None:
        with private_file(store / name) as draft:
            draft.write_bytes(dump_with_checksum(asdict(self)))

    def verify(self, store: Path, names: list[str] | None = None) -> None:
        """Read every data file, since Parquet would take many a changed byte for another code or date."""
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._verify, [store / "data" / name for name in (self.names() if names is None else names)]))

    def _verify(self, path: Path) -> None:
        try:
            if checksum(path) != self.checksums[path.name]:
                raise InputError(f"{path} is damaged or cut short.\n{_RESTORE}")
        except FileNotFoundError as error:
            raise InputError(f"{path} is missing.\n{_RESTORE}") from error
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error

    def kept_names(self) -> set[str]:
        """The files of the tables, and those that only an undo would need."""
        return {*self.names(), *(name for snapshot in self.snapshots for name in snapshot.names())}

    def keep_for_undo(self, before: Snapshot) -> None:
        """Keep the tables from before each of the last loads, and from the start of each of the last days with any.

        Where messages are loaded every few minutes, the last loads reach back only an hour.
        """
        starts, deliveries = dict[str, int](), 0
        for load in self.loads:
            starts.setdefault(load.day, deliveries)
            deliveries = load.number
        starts.setdefault(str(date.today()), deliveries)
        days, every = set(list(starts.values())[-UNDO_DEPTH:]) - {0}, [*self.snapshots, before]
        self.snapshots = [each for each in every[:-UNDO_DEPTH] if each.deliveries in days] + every[-UNDO_DEPTH:]

    def loads_after(self, snapshot: Snapshot) -> list[LoadRecord]:
        return [load for load in self.loads if load.number > snapshot.deliveries]

    def message_deliveries(self, feed: str) -> list[int]:
        """The numbers of a feed's deliveries that were messages."""
        return [each.number for each in self.deliveries if each.options is not None and feed in each.feeds]

    def was_undone(self, moment: datetime) -> bool:
        """Whether the store then held a load that has since been undone."""
        return any(datetime.fromisoformat(a) <= moment <= datetime.fromisoformat(b) for a, b in self.undone)

    def names(self, table: str | None = None) -> list[str]:
        tables = self.files.values() if table is None else [self.files.get(table, {})]
        return [name for feeds in tables for names in feeds.values() for name in names]


def new_file_name(table: str) -> str:
    return f"{table}-{uuid.uuid4().hex}-f{FORMAT}.parquet"


def is_format_1(name: str) -> bool:
    """Data files are never changed, so a store holds those of each format in which it was loaded."""
    found = _DATA_FILE.fullmatch(name)
    return bool(found and not found["format"])


def data_files(store: Path) -> list[Path]:
    """Those that a load wrote, whether or not the manifest lists them."""
    return [path for path in (store / "data").glob("*.parquet") if _DATA_FILE.fullmatch(path.name)]


def refuse_if_lost(store: Path) -> None:
    # In this order, a first load that commits meanwhile is not mistaken for a loss.
    if data_files(store) and not (store / UNBORN).exists() and not (store / NAME).exists():
        raise InputError(f"{store / NAME} is missing.\n{_RESTORE}")

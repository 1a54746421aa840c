"""The store's table of contents. Replacing it is what commits a load, since data files are never changed."""

import json
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from admitrisk.errors import InputError
from admitrisk.files import private_file

FORMAT = 1
NAME = "store.json"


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


@dataclass
class Manifest:
    format: int = FORMAT
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # by which a model knows its own training store
    # table -> feed -> file names. A site's own tables have the feed "".
    files: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    deliveries: list[Receipt] = field(default_factory=list)
    people_columns: list[str] = field(default_factory=list)
    # Erased people are kept out by a salted digest of each id, so that the id itself is gone.
    salt: str = ""
    forgotten: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, store: Path) -> Self:
        try:
            saved = json.loads((store / NAME).read_text(encoding="utf-8"))
            if saved["format"] > FORMAT:
                raise InputError(
                    f"{store} has store format {saved['format']}, and this admitrisk reads up to {FORMAT}. "
                    "Upgrade admitrisk."
                )
            return cls(**saved | {"deliveries": [Receipt(**receipt) for receipt in saved["deliveries"]]})
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"There is no store at {store}. Run `admitrisk load PATH` first, or name another with --store."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot read the store at {store}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{store / NAME} is damaged. Restore the store from a backup.") from error

    def write(self, store: Path) -> None:
        with private_file(store / NAME) as draft:
            draft.write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")

    def names(self, table: str | None = None) -> list[str]:
        tables = self.files.values() if table is None else [self.files.get(table, {})]
        return [name for feeds in tables for names in feeds.values() for name in names]

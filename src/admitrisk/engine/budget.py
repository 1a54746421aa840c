"""The memory budget, `--memory`. Half is for table work, which spills beyond it, and half for the feature matrix."""

import os
import re
from dataclasses import dataclass
from typing import Self

from admitrisk.errors import InputError

DEFAULT_BYTES = 6 * 2**30
MIN_BYTES = 200 * 10**6
_UNITS = {"m": 2**20, "g": 2**30, "t": 2**40}
# Measured on simulated data, with the working copies that fitting makes. A row's visits take several times more.
BYTES_PER_ROW = 4000
SEQUENCE_FACTOR = 3


def thread_cap() -> int | None:
    """Arrow, NumPy and PyTorch obey this variable too, so it caps the whole command."""
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return int(threads) or None if threads.isdecimal() else None


@dataclass(frozen=True)
class MemoryBudget:
    size: int  # bytes

    @classmethod
    def of(cls, memory: str | None) -> Self:
        """By default 6 GB, or half of the machine's memory if that is less."""
        if not memory:
            import psutil

            return cls(min(DEFAULT_BYTES, psutil.virtual_memory().total // 2))
        given = re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])(?:i?b)?", memory.strip().lower())
        if not given or (size := int(float(given[1]) * _UNITS[given[2]])) < MIN_BYTES:
            raise InputError(f'--memory cannot be "{memory}". Give {MIN_BYTES // 10**6}MB or more, such as 4GB.')
        return cls(size)

    @property
    def for_tables(self) -> int:
        return self.size // 2

    def rows(self, sequences: bool = False) -> int:
        """How many rows a model can be fitted on."""
        return self.size // 2 // (BYTES_PER_ROW * (SEQUENCE_FACTOR if sequences else 1))

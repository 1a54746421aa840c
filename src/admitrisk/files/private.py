"""Putting a file in place so that neither a kill nor a power cut leaves part of it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from admitrisk.errors import InputError, writing_to
from admitrisk.files.scratch import scratch_in

# Windows cannot replace a file that is open, and another command or a virus scanner may have it for a moment.
_PAUSES = (0.05, 0.1, 0.25, 0.5, 1, 2)


def private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter. One that exists keeps its mode."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {path}: {error.strerror}.") from error
    return path


@contextmanager
def private_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path near `path`, which takes its place once the block has finished."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(path.parent) as scratch:
            draft = scratch / path.name
            draft.touch(mode=0o600)
            yield draft
            draft.chmod(0o600)
            sync_file(draft)
            replace(draft, path)
        sync_folder(path.parent)


def replace(draft: Path, path: Path) -> None:
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    try:
        draft.replace(path)
    except PermissionError as error:
        raise InputError(
            f"Cannot replace {path}: {error.strerror}. If another program has it open, close that and run this again."
        ) from error


def sync_file(path: Path) -> None:
    with path.open("rb+") as file:  # Windows syncs only what is open for writing
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Make the folder's list of names last. Windows and some network drives have no such call."""
    with suppress(OSError):
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)

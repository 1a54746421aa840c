"""Runs a command of admitrisk, and fails if it touches the network or relies on what Windows lacks or forbids.

    python watching.py demo

It only listens, through an audit hook, so it sees what Python does and not what compiled libraries do.
"""

import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

POSIX_ONLY = {"os.fork", "os.forkpty", "os.symlink", "os.chown", "os.killpg"}
FORBIDDEN_NAME = re.compile(r'(?i).*[<>:"|?*\\\x00-\x1f].*|.*[. ]|(con|prn|aux|nul|com\d|lpt\d)(\..*)?')


def fault(event, arguments):
    if event.startswith("socket.") and event != "socket.gethostname":
        return "used the network"
    if event in POSIX_ONLY:
        return "is not on Windows"
    if event in ("os.remove", "os.rename", "shutil.rmtree"):
        targets = [Path(path).resolve() for path in arguments if isinstance(path, str | os.PathLike)]
        # A lock is deleted while held where that is possible, and afterwards where it is not.
        held = [Path(file.path) for file in psutil.Process().open_files() if not file.path.endswith(".lock")]
        if any(file.is_relative_to(target) for file in held for target in targets):
            return "moved or deleted an open file, which Windows refuses"
    return None


@contextmanager
def watching():
    """Yields a list that gains a line for each fault. A hook cannot be removed, so use a process of its own."""
    faults, active = [], True

    def listen(event, arguments):
        if active and (found := fault(event, arguments)):
            faults.append(f"{event}{arguments} {found}")

    sys.addaudithook(listen)
    try:
        yield faults
    finally:
        active = False


if __name__ == "__main__":
    with watching() as faults:
        from admitrisk.cli import main

        try:
            main(sys.argv[1:])
        except SystemExit as ended:
            status = ended.code
    faults += [f"Windows forbids the name {path}" for path in Path().rglob("*") if FORBIDDEN_NAME.fullmatch(path.name)]
    sys.exit("\n".join(faults) or status)

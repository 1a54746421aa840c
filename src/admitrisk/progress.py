"""Progress and warnings. They go to the `admitrisk` logger, which the command line prints on stderr."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("admitrisk")


def say(text: str) -> None:
    log.info("%s", text)


def warn(text: str) -> None:
    log.warning("%s", text)


@contextmanager
def step(text: str) -> Iterator[None]:
    """Announce a piece of long work. Its duration is logged at debug level, which benchmarks read."""
    log.info("%s ...", text)
    start = time.perf_counter()
    yield
    log.debug("%s took %.2f s", text, time.perf_counter() - start)

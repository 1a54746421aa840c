import shutil
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped, as CI does")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share slow fixtures share a worker, and the slowest start first so that the workers end together."""
    together = ["spark", "durability", "worklist", "docs", "neural", "simulation"]
    slowest = [*together, "release", "lists", "job", "studies", "cohorts", "ingest"]
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder in together else f"{folder}-{item.path.stem}"))
    items.sort(key=lambda item: [*slowest, item.path.parent.name].index(item.path.parent.name))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def shared_processors():
    """Two queries run at once, as on a user's machine. Commands in a process of their own test the other way."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("admitrisk.cli._give_way_to_the_server", lambda: None)  # or a worker would stay behind the other
        patch.setattr("admitrisk.engine.duck.thread_cap", lambda: 2)
        yield


@pytest.fixture(scope="session")
def shared():
    """The public samples and rule cases, which live beside the project and are not part of it."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"needs the public sample data in {SHARED}")
    return SHARED


@pytest.fixture
def site(tmp_path):
    from stories import Site

    return Site(tmp_path)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A simulated store of 2,500 people, extracted on 2025-06-30, with its files in `../data`. Do not change it."""
    import admitrisk

    folder = tmp_path_factory.mktemp("simulated")
    admitrisk.simulate(folder / "data", 2500, 7, end=date(2025, 6, 30), file_format="parquet")
    admitrisk.load(folder / "data", store=folder / "store")
    return folder / "store"


@pytest.fixture(scope="session")
def trained(simulated):
    """What `train` returned for the default six-month model of the simulated store."""
    import admitrisk

    return admitrisk.train("hospitalization", store=simulated, out=simulated.parent / "model")


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    """The made-up practice of `practice.py`. Do not change it."""
    from practice import build

    return build(tmp_path_factory.mktemp("practice"))


@pytest.fixture
def practice(original, tmp_path):
    """A copy to change, scored last week and today."""
    with ExitStack() as clients:
        yield replace(original, store=shutil.copytree(original.store, tmp_path / "store"), clients=clients)


@pytest.fixture(scope="session")
def challenger(original):
    """The folder of another model of the practice's question, which knows nothing of HIV or alcohol."""
    from practice import train_challenger

    return train_challenger(original)


@pytest.fixture(scope="session")
def heart_model(original):
    """The folder of a model of the practice's own question file, about its 360 heart patients over 90 days."""
    from practice import train_heart_model

    return train_heart_model(original)


@pytest.fixture
def run(capsys):
    """Run a command line in this process, and return its exit status, stdout and stderr."""
    from admitrisk import progress
    from admitrisk.cli import main

    def command(*words):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return ended.value.code, *capsys.readouterr()

    yield command
    progress.log.handlers = []

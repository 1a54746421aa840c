from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The public samples and rule cases, which live beside the project and are not part of it."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"needs the public sample data in {SHARED}")
    return SHARED

import pytest

from admitrisk.reports.charts import Chart


@pytest.fixture(scope="module", autouse=True)
def without_charts():
    """Drawing takes much of a small report's time, and the reports' own tests do draw."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Chart, "svg", lambda *_: "")
        yield

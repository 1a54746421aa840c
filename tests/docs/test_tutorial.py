import pandas as pd
from docs.reader import Reader


def test_the_tutorial_runs_as_written_from_an_empty_folder_to_a_worklist(tmp_path):
    with Reader(tmp_path) as reader:
        reader.follow("docs/tutorial.md")

        assert "Simulated data" in (tmp_path / "model" / "report.html").read_text(encoding="utf-8")
        listed = pd.read_excel(tmp_path / "list.xlsx", engine="openpyxl")
        assert set(listed["clinic"].value_counts()) == {20}
        assert listed["change"].notna().any() and listed["reasons"].str.count(";").max() == 2
        assert len(pd.read_excel(tmp_path / "discharges.xlsx", engine="openpyxl")) > 0
        worklist = reader.browser.get("/").text
        assert listed["person_id"][0] in worklist and "Recent discharges" in worklist

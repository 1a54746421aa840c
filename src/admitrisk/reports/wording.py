"""The words for a question's rows and outcome."""

from dataclasses import dataclass

from admitrisk.reports.evidence import Study


@dataclass(frozen=True)
class Words:
    rows: str
    row: str
    had: str  # "were ..."
    events: str
    topic: str
    counting: str  # what one row is


def words(study: Study) -> Words:
    if study.question == "readmission":
        counting = "A person counts once for each discharge."
        topic = f"readmission within {study.horizon}"
        return Words("discharges", "discharge", "readmitted", "readmissions", topic, counting)
    counting = "A patient counts once for each index date, the day on which a prediction is made."
    return Words("patients", "patient", "admitted", "admissions", f"admission within {study.horizon}", counting)


def too_few(study: Study) -> str:
    said = words(study)
    return (
        f"There is too little to report: that takes at least 11 {said.rows} who were {said.had} and 11 who were not. "
        "Use more people or more index dates."
    )


def listing(items: list[str], last: str = "and") -> str:
    """`a, b and c`."""
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)

"""How much of the public samples the code tables map, and how fast.

python benchmarks/code_mapping.py [--data ../shared/data]
"""

import argparse
import csv
import gzip
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from admitrisk.codes import CodeBook, normalise_code
from admitrisk.codes.tables import compiled

TIMED_CODES = {"diagnoses": 30_000, "procedures": 5_000, "medications": 15_000}


def rows(folder: Path, pattern: str) -> Iterator[dict[str, str]]:
    for path in sorted(folder.glob(pattern)):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
            yield from csv.DictReader(file)


def share(title: str, counts: Counter, tags_of: Callable[..., tuple[str, ...]], kind: str) -> None:
    mapped = sum(count for key, count in counts.items() if any(tag.startswith(kind) for tag in tags_of(*key)))
    print(f"{title}: {mapped / counts.total():.1%} of {counts.total():,}")


def diagnoses(book: CodeBook, title: str, codes: Counter) -> None:
    for kind in ("ccs", "hcc"):
        share(f"{title}, {kind}", codes, lambda *raw: book.diagnosis(*normalise_code("diagnoses", *raw)), kind)


def drugs(book: CodeBook, title: str, fills: Counter) -> None:
    share(title, fills, lambda ndc, name: book.medication(*normalise_code("medications", "ndc", ndc), name), "drug")


def planned(book: CodeBook, diagnosis: str, procedure: str) -> bool:
    tags = {*book.diagnosis("icd9", diagnosis), *book.procedure("icd9", procedure)}
    return "flag:always-planned" in tags or ("flag:potentially-planned" in tags and "flag:acute" not in tags)


def speed() -> None:
    """From cold: the time includes reading the tables."""
    pool = {
        "diagnoses": [*compiled("icd10_equivalents"), *compiled("icd10_diagnoses")],
        "procedures": list(compiled("icd10_procedures")),
        "medications": [f"{product}01" for product in compiled("ndc_ingredients")][::4],
    }
    codes = {table: list(dict.fromkeys(pool[table]))[:count] for table, count in TIMED_CODES.items()}
    compiled.cache_clear()
    start, book = time.process_time(), CodeBook()
    for code in codes["diagnoses"]:
        book.diagnosis("icd10", code)
    for code in codes["procedures"]:
        book.procedure("icd10", code)
    for code in codes["medications"]:
        book.medication("ndc", code, None)
    print(f"Grouping {sum(map(len, codes.values())):,} distinct codes: {time.process_time() - start:.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    data = parser.parse_args().data
    speed()
    book, mimic = CodeBook(), data / "mimic-iv-demo" / "hosp"

    claims = list(rows(data / "synpuf", "*Inpatient*"))
    coded = Counter(("icd9", row[f"ICD9_DGNS_CD_{rank}"]) for row in claims for rank in range(1, 11))
    del coded["icd9", ""]
    diagnoses(book, "DE-SynPUF inpatient diagnoses", coded)
    coded = Counter((row["icd_version"], row["icd_code"]) for row in rows(mimic, "diagnoses_icd*"))
    diagnoses(book, "MIMIC-IV demo diagnoses", coded)
    coded = Counter(("icd9", row["code"]) for row in rows(data / "meps", "diagnoses*") if row["system"] == "icd9")
    diagnoses(book, "MEPS three-character diagnoses", coded)

    events = rows(data / "synpuf-all-files", "*Prescription*")
    drugs(book, "DE-SynPUF drug events, by NDC", Counter((row["PROD_SRVC_ID"], None) for row in events))
    orders = list(rows(mimic, "prescriptions*"))
    with_ndc = Counter((row["ndc"], None) for row in orders if row["ndc"].strip("0"))
    drugs(book, "MIMIC-IV demo prescriptions that have an NDC, by NDC", with_ndc)
    drugs(book, "MIMIC-IV demo prescriptions, by NDC or name", Counter((row["ndc"], row["drug"]) for row in orders))
    main_orders = Counter((row["ndc"], row["drug"]) for row in orders if row["drug_type"] == "MAIN")
    drugs(book, "The same without diluents and additives", main_orders)

    listed = CodeBook(planned_lists=data / "planned-readmission")
    stays = [(row["ICD9_DGNS_CD_1"], row["ICD9_PRCDR_CD_1"]) for row in claims if row["SEGMENT"] == "1"]
    answers = [(planned(listed, *stay), planned(book, *stay)) for stay in stays]
    agree, are_planned = sum(one == other for one, other in answers), sum(one for one, _ in answers)
    print(
        f"Planned, with the code lists: {are_planned / len(stays):.1%} of {len(stays):,} DE-SynPUF inpatient claims; "
        f"same answer without them: {agree / len(stays):.1%}"
    )


if __name__ == "__main__":
    main()

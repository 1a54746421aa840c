"""Risks as FHIR R4 RiskAssessment resources, for the API and for `export fhir`."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from admitrisk.errors import InputError
from admitrisk.questions.question import HORIZONS
from admitrisk.workflows.export import Request, Written
from admitrisk.workflows.study import sensitive_list
from admitrisk.worklist import history
from admitrisk.worklist.listing import ASSOCIATIONS, Listing, current
from admitrisk.worklist.roster import Positions, Roster

_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}
_RESTRICTED = {"system": "http://terminology.hl7.org/CodeSystem/v3-Confidentiality", "code": "R"}


def assessments(listing: Listing, chosen: Positions, unmask: bool) -> Iterator[dict[str, Any]]:
    run = listing.run
    security = [_TEST_DATA] * listing.roster.simulated + [_RESTRICTED] * unmask
    shared = {
        "status": "final",
        "method": {"text": f"admitrisk model {listing.model}"},
        "code": {"text": f"Risk of {listing.outcome.lower()}"},
        "occurrenceDateTime": str(run.as_of),
        "note": [{"text": text} for text in (ASSOCIATIONS, *listing.notices)],
    }
    for person_id, index_date, reasons, risk, tier in zip(
        listing.roster.people["person_id"].take(listing.person[chosen]).to_pylist(),
        listing.table["index_date"].take(chosen).to_pylist(),
        listing.reasons(unmask)[0].take(chosen).to_pylist(),
        listing.risk[chosen].tolist(),
        listing.tier[chosen].tolist(),
        strict=True,
    ):
        # An id that FHIR does not allow in a reference still goes in the identifier.
        reference = {"reference": f"Patient/{person_id}"} if _ID.fullmatch(person_id) else {}
        prediction = {
            "outcome": {"text": listing.outcome},
            "probabilityDecimal": round(100 * risk, 4),  # R4 defines this as a percentage
            "qualitativeRisk": {"text": listing.tiers[tier]},
            "whenPeriod": {"start": str(index_date), "end": str(run.question.last_day(index_date))},
        }
        yield {
            "resourceType": "RiskAssessment",
            # The same every week, so that an EHR updates one resource instead of collecting them.
            "id": f"{run.question.name}-{hashlib.sha256(person_id.encode()).hexdigest()[:32]}",
            **({"meta": {"security": security}} if security else {}),
            "subject": {**reference, "type": "Patient", "identifier": {"value": person_id}},
            **shared,
            "prediction": [prediction | ({"rationale": reasons} if reasons else {})],
        }


def write(folder: Path, request: Request) -> Written:
    """The current list of each question, in FHIR's bulk format: one resource a line."""
    store = request.store
    if request.model or any(value not in (None, False, []) for value in request.asking.values()):
        raise InputError("`export fhir` writes the current lists as they were scored. It takes only --unmask.")
    past = history.runs(store.path)
    if not past:
        raise InputError(f"{store.path} has no list to export yet. Run `admitrisk score MODEL` first.")
    roster, sensitive = Roster.now(store), sensitive_list(store)
    listings = [current(runs, roster, sensitive) for name in HORIZONS if (runs := history.until_now(past, name))]
    rows = sum(map(len, listings))
    with (folder / "RiskAssessment.ndjson").open("w", encoding="utf-8", newline="\n") as file:
        for listing in listings:
            resources = assessments(listing, np.arange(len(listing)), request.unmask)
            file.writelines(json.dumps(resource, separators=(",", ":")) + "\n" for resource in resources)
    changed = sum(int((each.reasons(True)[1] != each.reasons(False)[1]).any(axis=1).sum()) for each in listings)
    return Written({"RiskAssessment": rows}, None if request.unmask else {"rows' reasons": changed})

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from admitrisk.codes import normalise_code

SPELLINGS = {
    "icd9": "ICD9CM|ICD-9-CM|9|9.0|ICD9Proc|http://hl7.org/fhir/sid/icd-9-cm|urn:oid:2.16.840.1.113883.6.103",
    "icd10": "ICD-10-CM|ICD10PCS|icd 10|10|http://www.cms.gov/Medicare/Coding/ICD10|urn:oid:2.16.840.1.113883.6.90",
    "snomed": "SNOMED-CT|SNOMED|http://snomed.info/sct|2.16.840.1.113883.6.96",
    "hcpcs": "CPT4|HCPCS|cpt|http://www.ama-assn.org/go/cpt|urn:oid:2.16.840.1.113883.6.12",
    "ndc": "NDC|http://hl7.org/fhir/sid/ndc",
    "rxnorm": "RxNorm|RXCUI|http://www.nlm.nih.gov/research/umls/rxnorm",
    "ccs": "CCS| ccs ",
    "ccsr": "CCSR",
    "icd11": "ICD11",
}


@pytest.mark.parametrize("system", SPELLINGS)
def test_usual_spellings_of_a_system_are_one_system(system):
    assert {normalise_code("diagnoses", name, "123")[0] for name in SPELLINGS[system].split("|")} == {system}


@pytest.mark.parametrize(
    ("table", "system", "code", "expected"),
    [
        ("diagnoses", "icd10", " i50.9 ", "I509"),
        ("diagnoses", "icd9", "38.9", "0389"),
        ("diagnoses", "icd9", "389", "389"),
        ("diagnoses", "icd9", "428.0", "4280"),
        ("diagnoses", "icd9", "4280.0", "4280"),
        ("procedures", "icd9", "3.1", "031"),
        ("diagnoses", "ccs", "049", "49"),
        ("diagnoses", "snomed", "44054006.0", "44054006"),
        ("procedures", "cpt", "99213-25", "99213"),
        ("procedures", "cpt", "142", "00142"),
        ("diagnoses", "local", " g58.. ", "G58.."),
    ],
)
def test_dots_and_zeros_are_restored_only_where_it_is_certain(table, system, code, expected):
    assert normalise_code(table, system, code)[1] == expected


@pytest.mark.parametrize(
    ("table", "system", "codes"),
    [
        ("diagnoses", "icd9", "428.0 4280 250 V42.1 V5811 E880.1 E8490"),
        ("diagnoses", "icd10", "I50.9 E11.9 E11 E88.01 V43.52XA U07.1"),
        ("diagnoses", "icd", "E8801 E8809 E030 V58"),
        ("diagnoses", "snomed", "44054006 8517006 428041000124106"),
        ("diagnoses", "unknown", "OTHER 42"),
        ("procedures", "icd9", "81.54 8154 031"),
        ("procedures", "icd10", "0SRC0J9 0270046"),
        ("procedures", "hcpcs", "99213 G0378 0001F"),
        ("procedures", "snomed", "80146002 5880005"),
        ("medications", "ndc", "0054-3294-46 00054329446 54329446"),
        ("medications", "rxnorm", "310429 1719286"),
    ],
)
@pytest.mark.parametrize("label", [None, "", "ICD"])
def test_an_unlabelled_code_gets_the_system_that_its_shape_allows(table, system, codes, label):
    assert {normalise_code(table, label, code)[0] for code in codes.split()} == {system}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("0054-3294-46", "00054329446"),
        ("12345-678-90", "12345067890"),
        ("12345-6789-1", "12345678901"),
        ("0054329446", "00054329446"),
        ("54329446.0", "00054329446"),
        ("9999999999", "9999999999"),
        ("0054-3294", "00054-3294"),
        ("0", ""),
    ],
)
def test_an_ndc_becomes_eleven_digits_unless_that_would_be_a_guess(code, expected):
    assert normalise_code("medications", "ndc", code) == ("ndc", expected)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from(["diagnoses", "procedures", "medications"]),
    st.sampled_from([None, "icd", "Local", *SPELLINGS]),
    st.text("00125899EVAez.- ", max_size=13),
)
def test_normalising_twice_changes_nothing(table, system, code):
    once = normalise_code(table, system, code)
    assert normalise_code(table, *once) == once

import pytest

import admitrisk
from admitrisk.codes import Sensitive
from admitrisk.features.kinds import is_sensitive, variable_set
from admitrisk.features.labels import describe, is_numeric, label, topic


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("age", 75.99, "Age 75"),
        ("inpatient:1-3m", 1, "Admitted 1-3 months ago"),
        ("count:emergency", 1, "1 emergency visit"),
        ("count:emergency-3m", 2, "2 emergency visits in the last 3 months"),
        ("since:inpatient", 1, "Last admission 1 day ago"),
        ("value:sodium", 134.6, "Sodium 134.6 mmol/L"),
        ("change:hemoglobin", -2.5, "Hemoglobin down by 2.5 g/dL"),
        ("value:inpatient spending", 12345.6, "Inpatient spending 12,346"),
        ("value:{odd}", 2, "{odd} 2"),
        ("cover:dual", 1, "Has both Medicare and Medicaid"),
        ("stay:days", 1, "Stay of 1 night"),
    ],
)
def test_a_feature_reads_as_it_is_true_of_the_patient(name, value, words):
    assert describe(name, value) == words


def test_features_that_say_the_same_thing_share_a_topic():
    assert len({topic(name) for name in ("inpatient:0-1m", "count:inpatient-3m", "since:inpatient")}) == 1
    assert len({topic(name) for name in ("hcc:130", "ccs:108", "recent:ccs:108", "stay:principal:ccs:108")}) == 1
    assert topic("change:sodium") == topic("value:sodium") != topic("value:hemoglobin")


def test_each_feature_belongs_to_the_paper_s_set_of_variables_for_its_kind():
    sets = {
        "demographics": ["age", "cover:dual", "smoking:never", "change:weight"],
        "diagnoses": ["hcc:130", "repeated:ccs:108", "count:dx", "count:recent", "stay:cancer"],
        "medications": ["drug:Loop Diuretic", "count:drug"],
        "utilization": ["count:outpatient-3m", "since:emergency", "px:152", "stay:days"],
        None: ["value:sodium", "change:sodium"],
    }
    assert {kind: [name for name in names if variable_set(name) == kind] for kind, names in sets.items()} == sets


def test_every_form_of_a_sensitive_condition_is_sensitive():
    sensitive = Sensitive.load(None)
    assert all(is_sensitive(f"{form}ccs:5", sensitive) for form in ("", "dx:", "recent:", "repeated:", "stay:dx:"))
    assert not is_sensitive("recent:ccs:108", sensitive)


def test_every_simulated_feature_has_plain_words_and_is_numeric_only_where_models_expect_it(simulated):
    features = admitrisk.cohort("readmission", store=simulated, features=True).features
    assert features["feature"].nunique() > 200
    for name, values in features.groupby("feature", observed=True)["value"]:
        assert not {":", ";"} & set(label(name) + describe(name, values.iloc[0])), name
        assert is_numeric(name) or (values == 1).all(), name

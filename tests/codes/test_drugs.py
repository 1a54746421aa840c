import pytest

from admitrisk.codes import CodeBook, normalise_code
from admitrisk.codes.tables import compiled, editable

BOOK = CodeBook()
FLAG = "flag:heart-failure-drug"


def tags(name=None, code=None, system=None, book=BOOK):
    system, code = normalise_code("medications", system, code) if code else (None, None)
    return {tag.removeprefix("drug:") for tag in book.medication(system, code, name)}


@pytest.mark.parametrize("code", ["0054-3294-46", "00054329446", "0054329446", "00054329499", "0054-3294"])
def test_an_ndc_is_classed_by_its_product(code):
    assert tags(code=code) == {"Loop Diuretic", FLAG}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("metformin", {"Biguanide"}),
        ("24 HR MetFORMIN hydrochloride 500 MG Extended Release Oral Tablet", {"Biguanide"}),
        ("Lasix 40mg", {"Loop Diuretic", FLAG}),
        ("Toprol XL", {"beta-Adrenergic Blocker", FLAG}),
        ("Atorvastatin Calcium", {"HMG-CoA Reductase Inhibitor"}),
        ("lisinopril/hydrochlorothiazide", {"Angiotensin Converting Enzyme Inhibitor", "Thiazide Diuretic", FLAG}),
        ("sacubitril", {"Neprilysin Inhibitor", FLAG}),
        ("Potassium Chloride", {"Potassium Salt"}),
        ("0.9% Sodium Chloride", set()),
        ("Lidocaine 5% Patch", {"Amide Local Anesthetic"}),
        ("nonfurosemide", set()),
        ("Oral tablet, extended release", set()),
        ("", set()),
    ],
)
def test_a_name_is_classed_by_its_ingredients_or_brand(name, expected):
    assert tags(name) == expected


def test_the_name_is_used_only_when_the_code_says_nothing():
    assert tags("metformin", "0054-3294-46") == {"Loop Diuretic", FLAG}
    assert tags("metformin", "0", "ndc") == tags("metformin", "860975", "rxnorm") == {"Biguanide"}


def test_eye_drops_do_not_treat_heart_failure():
    drops = next(ndc for ndc in compiled("ndc_eye_products") if compiled("ndc_ingredients")[ndc] == "timolol")
    assert tags(code=f"{drops}01") == tags("Timolol 0.5%") == tags("betaxolol eye drops") == {"beta-Adrenergic Blocker"}
    assert FLAG in tags("timolol 10 mg oral tablet")


def test_hydralazine_treats_heart_failure_only_with_a_nitrate():
    assert FLAG in tags("BiDil") & tags("ivabradine")
    assert FLAG not in tags("hydralazine") | tags("isosorbide dinitrate")


def test_a_site_table_wins_by_code_product_or_name():
    book = CodeBook(
        drug_classes=[
            ("NDC", "99999-123-45", None, "New Class"),
            (None, "310429", None, " loop diuretic "),
            (None, None, "Zorblax Sodium", "Zorb"),
            (None, None, "Furosemide", "Water Pill"),
        ]
    )
    for code in ("99999012345", "9999912345", "99999-123-01"):
        assert tags(code=code, book=book) == {"New Class"}
    assert tags(code="310429", system="rxnorm", book=book) == {"Loop Diuretic", FLAG}
    assert tags("ZORBLAX/metformin 5 mg", book=book) == {"Zorb", "Biguanide"}
    assert tags(code="0054-3294-46", book=book) == tags("Lasix", book=book) == {"Water Pill"}


def test_the_editable_lists_spell_classes_and_ingredients_as_the_tables_do():
    classes = {name for names in BOOK.drugs.classes.values() for name in names}
    named = {*editable("drugs")["heart_failure"]["classes"], *editable("labels/drug")}
    named |= {name for category in editable("sensitive").values() for name in category["drug"]}
    assert named - classes == set()
    assert {name for names in editable("drugs")["brands"].values() for name in names.split("|")} <= {
        *BOOK.drugs.classes
    }

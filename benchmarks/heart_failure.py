"""Xiao's Table 2 on the simulator's heart-failure cohort, before and after the paper's thin-and-merge procedure, and
how well CONTENT's clusters recover the planted subtypes.

usage: heart_failure.py [--people N] [--folds K] [--repeats N] [--side] [--only table|thinned|clusters]

As in the paper, the networks see visits alone unless --side. Thinning and merging makes records noisy. It does
not make them anonymous, which is why it is here and not a command.
"""

import argparse
import tempfile
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from measuring import print_table
from sklearn.metrics import adjusted_rand_score

import admitrisk

MODELS = ["word2vec-lr", "med2vec-lr", "gru", "gru-word2vec", "retain", "content", "lace", "logistic"]
FACTS = ["encounters", "diagnoses", "procedures", "medications", "measurements"]
COHORT = {"population": "heart-failure"}


def simulate(db, people, folder):
    """Keep only the people who ever have heart failure, since nobody else can enter the cohort."""
    admitrisk.simulate(folder, people, end=date(2026, 12, 31), file_format="parquet")
    db.read_csv(str(folder / "truth.csv")).filter("heart_failure_subtype IS NOT NULL").to_table("truth")
    for table in ["people", "coverage", *FACTS]:
        db.read_parquet(str(folder / f"{table}.parquet")).filter("person_id IN (SELECT person_id FROM truth)").to_table(
            table
        )
    return {table: db.table(table).df() for table in ["people", "coverage", *FACTS]}


def thin_and_merge(db):
    """Keep 30 to 50% of each person's visit days, then merge people in random pairs with their first visits aligned."""
    db.execute(
        """CREATE MACRO draw(text) AS md5_number_lower(text) / 2 ** 64;
        CREATE TABLE pairs AS
        SELECT person_id, 0.3 + 0.2 * draw(person_id) AS kept, first(person_id) OVER pair AS merged,
            CAST(first(first_day) OVER pair - first_day AS INTEGER) AS shift
        FROM (
            SELECT person_id, min(start_date) AS first_day,
                row_number() OVER (ORDER BY md5('pair' || person_id)) AS place
            FROM encounters GROUP BY person_id
        ) WINDOW pair AS (PARTITION BY (place - 1) // 2 ORDER BY place);
        CREATE TABLE visits AS SELECT person_id, encounter_id, min(start_date) AS day FROM encounters GROUP BY ALL"""
    )
    tables = {
        "people": "SELECT person_id, birth_date, sex FROM people WHERE person_id IN (SELECT merged FROM pairs)",
        "coverage": "FROM coverage WHERE person_id IN (SELECT merged FROM pairs)",
    }
    for table in FACTS:
        columns = db.table(table).columns
        moved = ", ".join(f"{name} + shift AS {name}" for name in columns if name.endswith("date"))
        own_day = "start_date" if table == "encounters" else "date"
        linked = "t.encounter_id = v.encounter_id" if "encounter_id" in columns else "false"
        tables[table] = f"""SELECT t.* REPLACE (merged AS person_id, {moved})
            FROM {table} t JOIN pairs p ON p.person_id = t.person_id
            LEFT JOIN visits v ON v.person_id = t.person_id AND {linked}
            WHERE draw(t.person_id || coalesce(v.day, {own_day})) < kept"""
    return {name: db.sql(sql).df() for name, sql in tables.items()}


def table_two(title, store, given):
    repeats, options = given.repeats, {"side": given.side}
    found = admitrisk.compare(
        "readmission",
        models=MODELS,
        folds=given.folds,
        options=options,
        repeats=repeats,
        store=store,
        out=store.with_name("page"),
        **COHORT,
    )
    first = found.models.iloc[0]
    print(f"{title} (simulated): {first['rows']:,} stays, {first['events']:,} readmissions. {found.verdict}")

    def cell(model, name):
        return f"{model[name]:.3f}" + (f" ± {model[name + '_sd']:.3f}" if repeats > 1 else "")

    print_table(
        ["Model", "PR-AUC", "ROC-AUC", "95% interval", "Accuracy"],
        [
            (
                m["name"],
                cell(m, "average_precision"),
                cell(m, "auc"),
                "{:.3f} to {:.3f}".format(*m["auc_ci"]),
                cell(m, "accuracy"),
            )
            for m in found.models.to_dict("records")
        ],
    )


def recovery(store, truth):
    model = admitrisk.train("readmission", model="content", store=store, out=store.with_name("content"), **COHORT).model
    planted, rows = truth.set_index("person_id")["heart_failure_subtype"], []
    for count in (planted.nunique(), 20):
        clusters = admitrisk.phenotypes(model, store=store, out=store.with_name("phenotypes"), clusters=count).clusters
        subtype, dice = planted[clusters["person_id"]].to_numpy(), np.random.default_rng(0)
        chance = max(adjusted_rand_score(dice.permutation(subtype), clusters["cluster"]) for _ in range(200))
        purity = pd.crosstab(clusters["cluster"].to_numpy(), subtype).max(axis=1).sum() / len(subtype)
        rows.append(
            (count, f"{adjusted_rand_score(subtype, clusters['cluster']):.3f}", f"{chance:.3f}", f"{purity:.0%}")
        )
    commonest = pd.Series(subtype).value_counts(normalize=True).max()
    print(f"{len(clusters):,} simulated people; the commonest subtype has {commonest:.0%}")
    print_table(["Clusters", "Adjusted Rand index", "Best of 200 shuffles", "In their cluster's main subtype"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--people", type=int, default=185_000)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--side", action="store_true")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--only", choices=["table", "thinned", "clusters"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as db:
        work = Path(folder)
        admitrisk.load(simulate(db, given.people, work / "data"), store=work / "whole")
        if given.only in (None, "clusters"):
            recovery(work / "whole", db.table("truth").df())
        if given.only in (None, "table"):
            table_two("Whole records", work / "whole", given)
        if given.only in (None, "thinned"):
            admitrisk.load(thin_and_merge(db), store=work / "thinned")
            table_two("Thinned and merged", work / "thinned", given)


if __name__ == "__main__":
    main()

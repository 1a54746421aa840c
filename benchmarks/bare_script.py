"""Six-month admission risk on DE-SynPUF in as little as will do the job: one query, one fit, no checks, no report.

usage: bare_script.py SYNPUF_DIR
"""

import json
import sys

import duckdb
import lightgbm
import numpy as np
from scipy import sparse

duckdb.execute(f"""
CREATE MACRO ymd(text) AS strptime(text, '%Y%m%d')::DATE;
CREATE TABLE summary AS FROM read_csv('{sys.argv[1]}/*2008_Beneficiary*', all_varchar = true);
CREATE TABLE death AS SELECT DESYNPUF_ID, ymd(BENE_DEATH_DT) AS died
    FROM read_csv('{sys.argv[1]}/*200[89]_Beneficiary*', all_varchar = true) WHERE BENE_DEATH_DT IS NOT NULL;
CREATE TABLE stay AS SELECT *, ymd(CLM_ADMSN_DT) AS admitted, ymd(NCH_BENE_DSCHRG_DT) AS discharged
    FROM read_csv('{sys.argv[1]}/*Inpatient*', all_varchar = true) WHERE SEGMENT = '1';
CREATE TABLE row AS SELECT row_number() OVER () - 1 AS i, *, md5_number(DESYNPUF_ID) % 5 = 0 AS test,
    EXISTS (FROM stay t WHERE t.DESYNPUF_ID = s.DESYNPUF_ID AND admitted >= d AND admitted < d + INTERVAL 6 MONTH) AS y
    FROM summary s LEFT JOIN death USING (DESYNPUF_ID), (VALUES (DATE '2009-04-01'), (DATE '2009-07-01')) v(d)
    WHERE coalesce(died >= d, true);
CREATE TABLE past AS FROM row JOIN stay USING (DESYNPUF_ID) WHERE discharged BETWEEN d - 365 AND d - 1;
CREATE TABLE x AS
    SELECT i, name, coalesce(try_cast(value AS FLOAT), 1) AS value
    FROM (UNPIVOT row ON COLUMNS('^SP_[^S]|STRK|ESRD|CVRA?G|MEDREIMB|BIRTH|SEX'))
    UNION ALL SELECT i, left(value, 3), 1 FROM (UNPIVOT past ON COLUMNS('^ICD9_DGNS'))
    UNION ALL SELECT i, unnest(['stays', 'since']), unnest([count(*), min(d - discharged)]) FROM past GROUP BY i;
CREATE TABLE names AS SELECT name, row_number() OVER (ORDER BY name) AS j FROM x GROUP BY name;
""")
x = duckdb.sql("SELECT i, j, value FROM x JOIN names USING (name)").fetchnumpy()
y, test = duckdb.sql("SELECT y, test FROM row ORDER BY i").fetchnumpy().values()
matrix = sparse.csr_matrix((x["value"], (x["i"], x["j"])))
settings = {"objective": "binary", "learning_rate": 0.05, "num_leaves": 15, "min_data_in_leaf": 100, "verbose": -1}
risk = lightgbm.train(settings, lightgbm.Dataset(matrix[~test], y[~test]), 200).predict(matrix[test])
others = np.sort(risk[~y[test]])
beaten = sum(np.searchsorted(others, risk[y[test]], side) for side in ("left", "right")) / 2
print(json.dumps({"rows": len(y), "events": int(y.sum()), "auc": beaten.mean() / len(others)}))

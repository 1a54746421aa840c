-- The features of each row, from facts that came through the gate. A step named `*_features` gives row_id, feature and
-- value, with at most one row per row and feature.

-- step: person_features
-- Age, sex and payer. With several payers, Medicare comes before Medicaid, then commercial.
WITH aged AS (
    SELECT r.row_id, p.sex, days_between(p.birth_date, r.index_date) / 365.25 AS age,
        year(r.index_date) - year(p.birth_date) - CASE
            WHEN add_months(p.birth_date, 12 * (year(r.index_date) - year(p.birth_date))) > r.index_date THEN 1 ELSE 0
        END AS years
    FROM {rows} r
    JOIN persons p ON p.person_id = r.person_id
),
paid AS (
    SELECT r.row_id, min_by(c.class, c.priority) AS payer, bool_and(c.uninsured) AS uninsured,
        bool_or(c.dual) OR (bool_or(c.class = 'medicare') AND bool_or(c.class = 'medicaid')) AS dual
    FROM {rows} r
    LEFT JOIN held_spans s ON s.person_id = r.person_id AND r.index_date BETWEEN s.start_date AND s.end_date
    LEFT JOIN payer_classes c ON c.payer = s.payer
    GROUP BY r.row_id
)
-- Kept within the year of age, so that a reason never states the wrong one.
SELECT row_id, 'age' AS feature, greatest(years, least(age, years + 0.99)) AS value FROM aged
UNION ALL
SELECT row_id, 'age:' || CASE WHEN years <= 25 THEN '18-25' WHEN years <= 35 THEN '26-35' WHEN years <= 45 THEN '36-45'
    WHEN years <= 55 THEN '46-55' WHEN years <= 65 THEN '56-65' WHEN years <= 75 THEN '66-75' ELSE '76+' END, 1
FROM aged
UNION ALL
SELECT row_id, 'sex:' || coalesce(sex, 'missing'), 1 FROM aged
UNION ALL
SELECT row_id, 'payer:' || coalesce(payer, 'missing'), 1 FROM paid
UNION ALL
SELECT row_id, CASE WHEN dual THEN 'cover:dual' ELSE 'cover:uninsured' END, 1 FROM paid WHERE dual OR uninsured

-- step: care
-- One row per stay in the look-back, and per day with care in each other setting.
SELECT DISTINCT row_id, index_date, setting, start_date, 0 AS nights, false AS obstetric
FROM {encounters}
UNION ALL
SELECT r.row_id, r.index_date, 'inpatient', s.start_date, coalesce(days_between(s.start_date, s.end_date), 0), s.obstetric
FROM {stays} s
JOIN {rows} r ON r.row_id = s.unit
WHERE s.start_date >= add_months(r.index_date, -12 - CASE WHEN s.in_claims THEN $lag ELSE 0 END)

-- step: use_features
-- Bands count back from the index date to the start of care: `0-1m` is [D - 1 month, D).
WITH edges AS (
    SELECT index_date, add_months(index_date, -1) AS m1, add_months(index_date, -3) AS m3,
        add_months(index_date, -6) AS m6, add_months(index_date, -12) AS m12
    FROM (SELECT DISTINCT index_date FROM {rows}) d
),
totals AS (
    SELECT c.row_id, c.setting, count(*) AS visits, sum(CASE WHEN c.start_date >= e.m3 THEN 1 ELSE 0 END) AS lately,
        min(days_between(c.start_date, c.index_date)) AS days_ago, sum(c.nights) AS nights,
        bool_or(c.obstetric) AS obstetric
    FROM care c
    JOIN edges e ON e.index_date = c.index_date
    GROUP BY c.row_id, c.setting
)
SELECT row_id, setting || ':' || band AS feature, 1 AS value
FROM (
    SELECT DISTINCT c.row_id, c.setting, CASE WHEN c.start_date >= e.m1 THEN '0-1m' WHEN c.start_date >= e.m3 THEN '1-3m'
        WHEN c.start_date >= e.m6 THEN '3-6m' WHEN c.start_date >= e.m12 THEN '6-12m' ELSE $claims_band END AS band
    FROM care c
    JOIN edges e ON e.index_date = c.index_date
    WHERE c.setting <> 'other'
) b
UNION ALL SELECT row_id, 'count:' || setting, visits FROM totals
UNION ALL SELECT row_id, 'count:' || setting || '-3m', lately FROM totals WHERE lately > 0
UNION ALL SELECT row_id, 'since:' || setting, days_ago FROM totals
UNION ALL SELECT row_id, 'count:inpatient-days', nights FROM totals WHERE nights > 0
UNION ALL SELECT row_id, 'had:obstetric-stay', 1 FROM totals WHERE obstetric

-- step: groups
-- One row per row and group of diagnoses, procedures or drugs. `recent` is within three months, plus the lag for claims.
SELECT f.row_id, f.tag, min(f.date) AS first_day, max(f.date) AS last_day,
    bool_or(f.date >= CASE WHEN f.source = 'claims' THEN e.claims_from ELSE e.ehr_from END) AS recent
FROM ({tagged}) f
JOIN (
    SELECT index_date, add_months(index_date, -3) AS ehr_from, add_months(index_date, -3 - $lag) AS claims_from
    FROM (SELECT DISTINCT index_date FROM {rows}) d
) e ON e.index_date = f.index_date
GROUP BY f.row_id, f.tag

-- step: group_features
SELECT row_id, tag AS feature, 1 AS value FROM code_groups WHERE tag NOT LIKE 'bmi:%' AND tag NOT LIKE 'smoking:%'
UNION ALL
SELECT row_id, 'recent:' || tag, 1 FROM code_groups WHERE recent AND tag LIKE 'ccs:%'
UNION ALL
SELECT row_id, 'repeated:' || tag, 1 FROM code_groups WHERE days_between(first_day, last_day) >= 30 AND tag LIKE 'ccs:%'
UNION ALL
SELECT row_id, 'count:' || kind, count(*)
FROM (SELECT row_id, split_part(tag, ':', 1) AS kind FROM code_groups WHERE tag NOT LIKE 'dx:ccs:%') g
WHERE kind IN ('hcc', 'ccs', 'dx', 'drug', 'px')
GROUP BY row_id, kind
UNION ALL
SELECT row_id, 'count:recent', count(*) FROM code_groups WHERE recent AND tag LIKE 'ccs:%' GROUP BY row_id
UNION ALL
SELECT row_id, 'count:repeated', count(*) FROM code_groups
WHERE days_between(first_day, last_day) >= 30 AND tag LIKE 'ccs:%'
GROUP BY row_id

-- step: readings
-- One row per row, measure and day: the mean of the numbers that are in a known unit, or else a smoking status.
SELECT row_id, measure_id, date, status, round(avg(number), 6) AS number
FROM (
    SELECT m.row_id, k.measure, k.measure_id, m.date, TRY_CAST(m.value AS DOUBLE) * k.factor AS number, s.status
    FROM {measurements} m
    JOIN measures k ON k.name = m.name AND k.unit = coalesce(m.unit, '')
    LEFT JOIN smoking_statuses s ON s.name = m.name AND s.value = m.value
) r
WHERE status IS NOT NULL
    OR (measure <> 'smoking' AND abs(number) < 1e15 AND (measure <> 'bmi' OR number BETWEEN 10 AND 100))
GROUP BY row_id, measure_id, date, status

-- step: latest
-- One row per row and measure: the latest day's number, and how far it is from the earliest day's.
SELECT l.row_id, k.measure, l.number, round(l.number - l.earliest, 6) AS moved
FROM (
    SELECT row_id, measure_id, max_by(number, date) AS number, min_by(number, date) AS earliest
    FROM readings
    WHERE status IS NULL
    GROUP BY row_id, measure_id
) l
JOIN (SELECT DISTINCT measure_id, measure FROM measures) k ON k.measure_id = l.measure_id

-- step: measurement_features
-- BMI is the latest measured, then that of the latest weight and height, then the latest coded.
-- Smoking is the latest entry, but "never" after any other means former.
WITH body AS (
    SELECT row_id, max(CASE WHEN measure = 'bmi' THEN number END) AS measured,
        max(CASE WHEN measure = 'weight' THEN number END)
            / nullif(power(max(CASE WHEN measure = 'height' THEN number END), 2), 0) AS worked_out
    FROM latest
    WHERE measure IN ('bmi', 'weight', 'height')
    GROUP BY row_id
),
bmi AS (
    SELECT row_id, coalesce(measured, worked_out) AS number FROM body WHERE coalesce(measured, worked_out) BETWEEN 10 AND 100
),
coded_bmi AS (
    SELECT row_id, tag, row_number() OVER (PARTITION BY row_id ORDER BY last_day DESC, tag DESC) AS place
    FROM code_groups WHERE tag LIKE 'bmi:%'
),
smoking AS (
    SELECT row_id, CASE
        WHEN max(CASE WHEN status = 'current' THEN date END) = max(date) THEN 'current'
        WHEN bool_or(status <> 'never') THEN 'former'
        ELSE 'never'
    END AS status
    FROM (
        SELECT row_id, date, status FROM readings WHERE status IS NOT NULL
        UNION ALL SELECT row_id, last_day, split_part(tag, ':', 2) FROM code_groups WHERE tag LIKE 'smoking:%'
    ) s
    GROUP BY row_id
),
numbers AS (
    SELECT row_id, measure, number FROM latest WHERE measure <> 'bmi' UNION ALL SELECT row_id, 'bmi', number FROM bmi
)
SELECT r.row_id, coalesce({bmi_class}, c.tag, 'bmi:missing') AS feature, 1 AS value
FROM {rows} r
LEFT JOIN bmi b ON b.row_id = r.row_id
LEFT JOIN coded_bmi c ON c.row_id = r.row_id AND c.place = 1
UNION ALL
SELECT r.row_id, 'smoking:' || coalesce(s.status, 'missing'), 1 FROM {rows} r LEFT JOIN smoking s ON s.row_id = r.row_id
UNION ALL SELECT row_id, 'measured:' || measure, 1 FROM numbers
UNION ALL SELECT row_id, 'value:' || measure, number FROM numbers WHERE number <> 0
UNION ALL SELECT row_id, 'change:' || measure, moved FROM latest WHERE moved <> 0 AND measure <> 'height'

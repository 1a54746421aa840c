-- The rows of a question.

-- step: people_on_dates
-- One row per person and index date.
SELECT row_number() OVER (ORDER BY p.person_id, d.index_date) AS row_id, p.person_id, d.index_date,
    CAST(NULL AS DATE) AS stay_start, CAST(NULL AS DATE) AS stay_end, CAST(NULL AS VARCHAR) AS left_out_first
FROM persons p
CROSS JOIN index_dates d
WHERE {who}

-- step: discharges
-- One row per stay. Its index date is the day after discharge.
SELECT row_number() OVER (ORDER BY unit, start_date) AS row_id, unit AS person_id,
    add_days(coalesce(end_date, start_date), 1) AS index_date, start_date AS stay_start, end_date AS stay_end,
    CASE
        WHEN obstetric THEN 'obstetric'
        WHEN end_date IS NULL THEN 'unfinished'
        WHEN add_days(end_date, 1) < $start OR add_days(end_date, 1) > $until THEN 'outside_period'
        WHEN add_days(end_date, 1) < $earliest THEN 'no_look_back'
    END AS left_out_first
FROM {stays}

-- step: recent_discharges
-- One row per finished non-obstetric stay that is visible on the day of scoring and whose window includes that day.
SELECT row_number() OVER (ORDER BY t.person_id, s.start_date) AS row_id, t.person_id,
    add_days(s.end_date, 1) AS index_date, s.start_date AS stay_start, s.end_date AS stay_end,
    CASE WHEN s.place > 1 THEN 'returned' END AS left_out_first
FROM (
    SELECT *, row_number() OVER (PARTITION BY unit ORDER BY start_date DESC) AS place FROM {stays} WHERE NOT obstetric
) s
JOIN today t ON t.row_id = s.unit
WHERE $as_of < add_days(add_months(add_days(s.end_date, 1), $months), $days)

-- step: rows
-- One row per row that counts, numbered from 0 in order of person and date.
SELECT CAST(row_number() OVER (ORDER BY person_id, index_date) - 1 AS INTEGER) AS row_id, person_id, index_date,
    last_day, stay_start, stay_end, no_claims
FROM eligible
WHERE {members}

-- step: some_rows
-- One row per row that was picked, under its new number.
SELECT p.row_id, r.person_id, r.index_date, r.last_day, r.stay_start, r.stay_end, r.no_claims
FROM {rows} r
JOIN places p ON p.place = r.row_id

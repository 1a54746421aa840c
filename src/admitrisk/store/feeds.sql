-- How far each feed reaches, and whether its facts were known in time.

-- step: monthly_volume
-- One row per feed, source and month that has encounters.
SELECT feed, source, year(start_date) * 12 + month(start_date) - 1 AS month, count(*) AS encounters,
    min(start_date) AS first_day, max(start_date) AS last_day, bool_or(setting = 'inpatient') AS has_stays
FROM versions
WHERE superseded = $never AND NOT cancelled AND year(start_date) BETWEEN 1900 AND 2999
GROUP BY feed, source, year(start_date) * 12 + month(start_date) - 1
ORDER BY feed, source, month

-- step: starved
-- One row per feed and index date whose look-back has facts that were due by then, none of which was known.
WITH days AS (
    SELECT feed, source, day, count(*) AS facts, min(CASE WHEN basis = 'assumed' THEN day ELSE known_date END) AS known
    FROM ({facts}) f
    GROUP BY feed, source, day
),
dated AS (SELECT *, CASE WHEN source = 'claims' THEN $lag ELSE 0 END AS months_late FROM days)
SELECT d.feed, i.index_date, min(d.known) AS first_known
FROM dated d
JOIN (SELECT DISTINCT index_date FROM {rows}) i
    ON d.day < i.index_date AND d.day >= add_months(i.index_date, -$months - d.months_late)
GROUP BY d.feed, i.index_date
HAVING min(d.known) >= i.index_date
    AND sum(CASE WHEN add_months(d.day, d.months_late) < i.index_date THEN d.facts ELSE 0 END) >= $at_least
ORDER BY d.feed, i.index_date

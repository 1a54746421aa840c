-- Measures of whether a store is fit to train on.

-- step: volume
-- One row per feed and month.
SELECT feed, year(start_date) * 12 + month(start_date) - 1 AS month, count(DISTINCT person_id) AS people,
    count(*) AS encounters, count_if(setting = 'inpatient') AS inpatient, count_if(setting = 'emergency') AS emergency
FROM versions
WHERE superseded = $never AND NOT cancelled
GROUP BY feed, year(start_date) * 12 + month(start_date) - 1
ORDER BY feed, month

-- step: delays
-- One row per claims feed and number of days from a claim's end to its first known date; NULL where it has none.
SELECT feed, days, count(*) AS claims
FROM (
    SELECT e.feed, CASE WHEN e.basis <> 'assumed' THEN
        greatest(0, days_between(coalesce(e.end_date, e.start_date), e.known_date)) END AS days
    FROM stored_encounters e
    LEFT JOIN (
        SELECT r.version, row_number() OVER (
            PARTITION BY v.feed, v.person_id, v.encounter_id ORDER BY r.known, r.version
        ) AS place
        FROM revisions r
        JOIN stored_encounters v ON v.version = r.version
    ) r ON r.version = e.version
    WHERE e.source = 'claims' AND coalesce(r.place, 1) = 1
) d
GROUP BY feed, days
ORDER BY feed, days

-- step: overlap
-- One row: the people with facts from each source, and from both.
SELECT count_if(ehr) AS ehr, count_if(claims) AS claims, count_if(ehr AND claims) AS shared
FROM (
    SELECT bool_or(source = 'ehr') AS ehr, bool_or(source = 'claims') AS claims FROM ({facts}) f GROUP BY person_id
) p

-- step: encounter_faults
-- One row. A stay counts as left open once the data runs more than 60 days past its start.
SELECT count(*) AS encounters, count_if(p.person_id IS NULL) AS of_nobody, count_if(v.setting = 'inpatient') AS stays,
    count_if(v.setting = 'inpatient' AND v.end_date IS NULL AND days_between(v.start_date, $latest) > 60) AS left_open
FROM versions v
LEFT JOIN persons p ON p.person_id = v.person_id
WHERE v.superseded = $never AND NOT v.cancelled

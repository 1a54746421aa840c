-- The as-of gate. Every fact gets the day it became `known` and the day a later version `superseded` it.
-- It is visible on index date D when known < D <= superseded. `greatest` and `least` ignore NULL.

-- step: dated_encounters
-- One row per encounter version, with the day it became known.
SELECT feed, source, person_id, encounter_id, version, delivery, basis, setting, start_date, end_date, facility,
    discharge_status, drg, obstetric, planned, via_emergency, cancelled, greatest(start_date, {known}) AS known
FROM stored_encounters

-- step: encounter_digests
-- One row per version of an encounter with an id. The hash only narrows a search, so a collision changes nothing.
SELECT hash(feed, person_id, encounter_id) AS digest FROM stored_encounters WHERE encounter_id IS NOT NULL

-- step: revisions
-- One row per version of an encounter that has several. An assumed date keeps to the order of the deliveries: it is
-- no sooner than an earlier delivery's version, and no later than a later delivery's dated one. Otherwise a correction
-- could lose to what it corrects.
WITH ordered AS (
    SELECT e.feed, e.person_id, e.encounter_id, e.version, e.delivery, e.cancelled, e.start_date, e.end_date,
        e.setting, e.facility, e.discharge_status, e.drg, e.obstetric, e.planned, e.via_emergency,
        CASE WHEN e.basis <> 'assumed' THEN e.known ELSE least(
            greatest(e.known, max(e.known) OVER (
                PARTITION BY e.feed, e.person_id, e.encounter_id
                ORDER BY e.delivery RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            )),
            min(CASE WHEN e.basis <> 'assumed' THEN e.known END) OVER (
                PARTITION BY e.feed, e.person_id, e.encounter_id
                ORDER BY e.delivery RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
            )
        ) END AS known
    FROM dated_encounters e
    JOIN revised r ON r.digest = hash(e.feed, e.person_id, e.encounter_id)
    WHERE e.encounter_id IS NOT NULL
)
SELECT version, known, lead(known) OVER (
    PARTITION BY feed, person_id, encounter_id ORDER BY known, {among_equals}
) AS superseded
FROM ordered

-- step: versions
-- One row per encounter version, cancellations included, with the span in which it is the current one.
SELECT e.feed, e.source, e.person_id, e.encounter_id, e.version, e.setting, e.start_date, e.end_date, e.facility,
    e.discharge_status, e.drg, e.obstetric, e.planned, e.via_emergency, e.cancelled,
    coalesce(r.known, e.known) AS known, coalesce(r.superseded, $never) AS superseded, r.version IS NOT NULL AS revised
FROM dated_encounters e
LEFT JOIN revisions r ON r.version = e.version

-- step: died_in_care
-- One row per version of an encounter that ended in death.
SELECT person_id, end_date, known, superseded FROM versions WHERE discharge_status IN ({statuses}) AND NOT cancelled

-- step: unsettled
-- One row per version that could still hold back or remove a code on a given day, or date one since then. Joining codes
-- to these few gives the same result as joining them to all.
SELECT feed, person_id, encounter_id, version, setting, start_date, end_date, cancelled, known, superseded, revised
FROM versions
WHERE encounter_id IS NOT NULL AND (greatest(known, coalesce(end_date, $never)) >= $since OR cancelled OR revised)

-- step: acute_versions
-- One row per version of a stay or an emergency visit. They are few, and are asked for often.
SELECT * FROM versions WHERE setting IN ({acute})

-- step: borrowed_stays
-- One row per version of a stay and other feed that has no encounter of that id. A feed's codes may name a stay that
-- only another feed brings, such as one of admissions and discharges, and must still wait for its end.
WITH stays AS (SELECT * FROM {acute} WHERE setting <> 'emergency' AND encounter_id IS NOT NULL),
taken AS (
    SELECT DISTINCT e.feed, e.person_id, e.encounter_id
    FROM stored_encounters e
    JOIN stays s ON s.person_id = e.person_id AND s.encounter_id = e.encounter_id
)
SELECT f.feed, s.person_id, s.encounter_id, s.version, s.setting, s.start_date, s.end_date, s.cancelled, s.known,
    s.superseded, s.revised
FROM stays s
CROSS JOIN ({feeds}) f
LEFT JOIN taken t ON t.feed = f.feed AND t.person_id = s.person_id AND t.encounter_id = s.encounter_id
WHERE t.feed IS NULL

-- step: dated_codes
-- One row per code or cost, and encounter version that it belongs to. It waits for that version and for its end.
SELECT feed, source, person_id, {shown}, date, encounter_id, at_encounter, version, setting,
    greatest(date, encounter_known, {known}) AS known, superseded
FROM (
    SELECT c.feed, c.source, c.person_id, {stored}, c.encounter_id, c.basis, c.known_date, v.version, v.setting,
        coalesce(c.date, v.end_date, v.start_date) AS date, c.encounter_id IS NOT NULL AS at_encounter,
        CASE WHEN v.version IS NOT NULL THEN greatest(v.known, coalesce(v.end_date, $never)) END AS encounter_known,
        coalesce(v.superseded, $never) AS superseded
    FROM {codes} c
    LEFT JOIN {versions} v ON v.feed = c.feed AND v.person_id = c.person_id AND v.encounter_id = c.encounter_id
    WHERE v.version IS NULL OR (NOT v.cancelled AND (NOT v.revised OR coalesce(c.version = v.version, true)))
) c
WHERE date IS NOT NULL

-- step: with_settings
-- One row per such code, where only the unsettled versions were joined. Every other encounter has just one version, and
-- these few columns of them all take half the memory.
SELECT c.* REPLACE (coalesce(c.version, s.version) AS version, coalesce(c.setting, s.setting) AS setting)
FROM {codes} c
LEFT JOIN (SELECT feed, person_id, encounter_id, version, setting FROM versions WHERE NOT revised) s
    ON s.feed = c.feed AND s.person_id = c.person_id AND s.encounter_id = c.encounter_id

-- step: dated_measurements
-- One row per measurement.
SELECT feed, source, person_id, name, value, unit, date, greatest(date, {known}) AS known, $never AS superseded
FROM stored_measurements

-- step: windows
-- One row per row asked about, with the first day of its look-back for each source.
SELECT row_id, person_id, index_date,
    add_months(index_date, -$months) AS ehr_from, add_months(index_date, -$months - $lag) AS claims_from
FROM {rows}

-- step: visible
-- One row per row asked about and fact that it may see.
SELECT w.row_id, w.index_date, {columns}
FROM {facts} f
JOIN {windows} w ON w.person_id = f.person_id
WHERE f.known < w.index_date AND w.index_date <= f.superseded
    AND f.{day} >= CASE WHEN f.source = 'claims' THEN w.claims_from ELSE w.ehr_from END

-- step: final
-- One row per fact as it finally stands, for outcomes. Care after death, or of nobody in `people`, is not used.
SELECT f.*
FROM {facts} f
JOIN persons p ON p.person_id = f.person_id
WHERE f.superseded = $never AND {in_life}

-- step: paid_once
-- One row per cost. Where several feeds have an amount for one person and day, only one feed's count.
SELECT *
FROM (SELECT *, min(feed) OVER (PARTITION BY {unit}, date, amount) AS counted_feed FROM ({costs}) c) f
WHERE feed = counted_feed

-- Tells a delivery's new encounter versions from its repeats, and ties each claim's codes to one version.
-- A claim's costs are treated as its codes are.
-- These steps run at load time. {header} lists the columns that describe an encounter.

-- step: crowded
-- One row per incoming row that may share its encounter with another. Most do not, and skip the costlier steps. The
-- hash only narrows the search, so a collision changes nothing.
SELECT *
FROM incoming_encounters
WHERE {digest} IN (SELECT digest FROM shared_encounters)

-- step: crowded_versions
-- One row per distinct row among those. An encounter with an id may be stated at several known dates.
SELECT feed, person_id, encounter_id, {header}, delivery, min(known_date) AS known_date, max(basis) AS basis,
    min(version) AS version
FROM crowded
GROUP BY feed, person_id, encounter_id, {header}, delivery,
    CASE WHEN encounter_id IS NOT NULL AND basis = 'stated' THEN known_date END

-- step: lone_versions
-- One row per other incoming row. With `crowded_versions` these make `distinct_versions`.
SELECT feed, person_id, encounter_id, {header}, delivery, known_date, basis, version
FROM incoming_encounters ANTI JOIN crowded USING (version)

-- step: claim_codes
-- One row per incoming code of a claim, from the tables that this delivery brings.
SELECT *, CASE WHEN basis = 'stated' THEN known_date END AS stated
FROM ({codes})
WHERE source = 'claims' AND encounter_id IS NOT NULL

-- step: related
-- One row per stored version of each encounter that this delivery may be about, so that the rest are read only once.
SELECT feed, person_id, encounter_id, {header}, delivery, known_date, basis, version
FROM held_encounters o
SEMI JOIN (
    SELECT feed, person_id, encounter_id FROM incoming_encounters
    UNION ALL SELECT feed, person_id, encounter_id FROM claim_codes
) n ON n.feed = o.feed AND n.person_id = o.person_id AND n.encounter_id IS NOT DISTINCT FROM o.encounter_id

-- step: touched
-- One row per stored version of each claim that this delivery touches.
FROM related WHERE source = 'claims' AND encounter_id IS NOT NULL

-- step: contested
-- One row per version, stored or incoming, of each such claim that has more than one.
WITH versions AS (
    SELECT *, true AS incoming FROM crowded_versions WHERE source = 'claims' AND encounter_id IS NOT NULL
    UNION ALL
    SELECT *, true FROM lone_versions SEMI JOIN touched USING (feed, person_id, encounter_id) WHERE source = 'claims'
    UNION ALL
    SELECT *, false FROM touched
)
SELECT *, ({header}) AS header, row_number() OVER (
    PARTITION BY feed, person_id, encounter_id ORDER BY known_date NULLS FIRST, {among_equals}, version
) AS place
FROM versions
SEMI JOIN (SELECT feed, person_id, encounter_id FROM versions GROUP BY ALL HAVING count(*) > 1)
    USING (feed, person_id, encounter_id)

-- step: contested_codes
-- One row per incoming code of a contested claim.
SELECT feed, person_id, encounter_id, stated, content, is_cost
FROM claim_codes SEMI JOIN contested USING (feed, person_id, encounter_id)

-- step: code_dates
-- One row per contested claim and known date that its incoming codes state, or NULL where they state none.
SELECT DISTINCT feed, person_id, encounter_id, stated FROM contested_codes

-- step: restated
-- One row per incoming version that only restates the one before it at a later date, and brings no codes of its own.
WITH ordered AS (
    SELECT *, lag(header) OVER claim AS header_before, lag(incoming) OVER claim AS incoming_before,
        lag(known_date) OVER claim AS known_before, lead(known_date) OVER claim AS known_after
    FROM contested
    WINDOW claim AS (PARTITION BY feed, person_id, encounter_id ORDER BY place)
)
SELECT version
FROM ordered v
WHERE incoming AND basis = 'stated' AND header IS NOT DISTINCT FROM header_before
    AND known_date IS DISTINCT FROM known_before
    AND NOT EXISTS (
        SELECT 1 FROM code_dates c
        WHERE (c.feed, c.person_id, c.encounter_id) = (v.feed, v.person_id, v.encounter_id)
            AND CASE WHEN c.stated IS NULL THEN NOT v.incoming_before
                ELSE c.stated >= v.known_date AND (v.known_after IS NULL OR c.stated < v.known_after) END
    )

-- step: owners
-- One row per contested claim and stated date, with the version that owns those codes: the latest known by then, else
-- the first. Codes that state no date belong to the latest, so that they are never seen early.
SELECT c.feed, c.person_id, c.encounter_id, c.stated, v.version
FROM code_dates c
JOIN (SELECT * FROM contested ANTI JOIN restated USING (version)) v USING (feed, person_id, encounter_id)
QUALIFY 1 = row_number() OVER (
    PARTITION BY c.feed, c.person_id, c.encounter_id, c.stated
    ORDER BY CASE WHEN v.known_date > c.stated THEN v.known_date END NULLS FIRST,
        CASE WHEN c.stated IS NOT NULL THEN v.known_date END DESC NULLS LAST,
        v.delivery DESC, v.cancelled, v.place DESC
)

-- step: code_sets
-- One row per contested version that has codes, with a digest of them. Stored codes count only in the tables that
-- this delivery brings, so that loading tables one at a time makes no new versions. Costs have their own digest, in
-- which equal ones all count, so a claim that only gains its costs stays the version it was.
SELECT version, incoming, sum(DISTINCT CASE WHEN NOT is_cost THEN content END) AS digest,
    sum(CASE WHEN is_cost THEN content END) AS cost_digest
FROM (
    SELECT o.version, true AS incoming, c.content, c.is_cost
    FROM contested_codes c
    JOIN owners o ON c.feed = o.feed AND c.person_id = o.person_id AND c.encounter_id = o.encounter_id
        AND c.stated IS NOT DISTINCT FROM o.stated
    UNION ALL
    SELECT version, false, content, is_cost FROM ({held_codes}) SEMI JOIN contested USING (version)
)
GROUP BY ALL

-- step: reversals
-- One row per incoming version that undoes a stored cancellation, or cancels such an encounter again. It may equal an
-- old version, as when a claim is billed again unchanged. Only a date after all those stored tells it from a repeat.
WITH stored AS (
    SELECT feed, person_id, encounter_id, cancelled,
        max(known_date) OVER (PARTITION BY feed, person_id, encounter_id) AS known_date,
        row_number() OVER (
            PARTITION BY feed, person_id, encounter_id ORDER BY delivery DESC, known_date DESC NULLS LAST, cancelled DESC
        ) AS place
    FROM related
    SEMI JOIN (FROM related WHERE cancelled AND NOT $replace) c USING (feed, person_id, encounter_id)
)
SELECT version, cancelled, later
FROM (
    SELECT n.version, n.cancelled, n.known_date > coalesce(o.known_date, DATE '1900-01-01') AS later,
        bool_and(n.cancelled <> o.cancelled) OVER (PARTITION BY n.feed, n.person_id, n.encounter_id) AS reverses
    FROM distinct_versions n
    JOIN stored o ON o.feed = n.feed AND o.person_id = n.person_id AND o.encounter_id = n.encounter_id AND o.place = 1
) r
WHERE reverses

-- step: undated_rebills
SELECT count(*) FROM reversals SEMI JOIN repeats USING (version) WHERE later IS NULL AND NOT cancelled

-- step: repeats
-- One row per incoming version that is already stored: the same header, and no other codes or stated date.
-- A full extract often restamps its rows, so there an encounter's only version is a repeat whatever date it states.
WITH restamped AS (
    SELECT min(version) AS version FROM distinct_versions WHERE $replace
    GROUP BY feed, person_id, encounter_id HAVING count(*) = 1
)
-- Of several equal stored versions, it repeats the last one known by its date, or else the first.
SELECT n.version, abs(max(if(o.known_date > n.known_date, -o.version, o.version))) AS stored_version
FROM (
    FROM distinct_versions ANTI JOIN restated USING (version) ANTI JOIN (FROM reversals WHERE later) USING (version)
) n
JOIN related o ON n.feed = o.feed AND n.person_id = o.person_id
    AND n.encounter_id IS NOT DISTINCT FROM o.encounter_id AND {same_header}
LEFT JOIN code_sets new_codes ON new_codes.version = n.version AND new_codes.incoming
LEFT JOIN code_sets old_codes ON old_codes.version = o.version AND NOT old_codes.incoming
WHERE coalesce(new_codes.digest = old_codes.digest, true) AND coalesce(new_codes.cost_digest = old_codes.cost_digest, true)
    AND (n.encounter_id IS NULL OR n.basis <> 'stated' OR o.basis <> 'stated' OR n.known_date = o.known_date
        OR n.version IN (SELECT version FROM restamped))
GROUP BY n.version

-- step: versioned_encounters
-- One row per incoming version, under its stored number if it is a repeat.
SELECT n.* REPLACE (coalesce(r.stored_version, n.version) AS version)
FROM (SELECT * FROM distinct_versions ANTI JOIN restated USING (version)) n
LEFT JOIN repeats r USING (version)

-- step: restated_originals
-- One row per stored version of a claim that the delivery only restated, which --replace must therefore keep.
SELECT o.feed, o.person_id, o.encounter_id, {header}, o.delivery, o.known_date, o.basis, o.version
FROM contested o
SEMI JOIN (SELECT * FROM contested SEMI JOIN restated USING (version)) n
    ON (n.feed, n.person_id, n.encounter_id) = (o.feed, o.person_id, o.encounter_id)
    AND n.header IS NOT DISTINCT FROM o.header
WHERE NOT o.incoming

-- step: sole_versions
-- One row per claim with a single version.
SELECT feed, person_id, encounter_id, version
FROM (
    SELECT feed, person_id, encounter_id, version FROM distinct_versions WHERE source = 'claims'
    UNION ALL SELECT feed, person_id, encounter_id, version FROM touched
)
ANTI JOIN contested USING (version)
WHERE encounter_id IS NOT NULL

-- step: versioned_codes
-- One row per incoming code. A claim's code carries its version; any other follows whichever version is current.
SELECT c.*, CASE WHEN c.source = 'claims' THEN coalesce(s.version, r.stored_version, o.version) END AS version
FROM {codes} c
LEFT JOIN sole_versions s ON s.feed = c.feed AND s.person_id = c.person_id AND s.encounter_id = c.encounter_id
LEFT JOIN owners o ON o.feed = c.feed AND o.person_id = c.person_id AND o.encounter_id = c.encounter_id
    AND o.stated IS NOT DISTINCT FROM CASE WHEN c.basis = 'stated' THEN c.known_date END
LEFT JOIN repeats r ON r.version = o.version

-- step: unversioned_codes
SELECT *, CAST(NULL AS BIGINT) AS version FROM {codes} c

-- step: waiting_codes
-- One row per stored code that came before its claim, which has now arrived.
SELECT {columns}
FROM {held} SEMI JOIN distinct_versions USING (feed, person_id, encounter_id)
WHERE source = 'claims' AND version IS NULL AND encounter_id IS NOT NULL

-- step: costs_not_sent_again
-- One row per waiting cost that does not come again with its claim, where it would count twice.
SELECT w.*
FROM waiting_costs w
ANTI JOIN incoming_costs n ON n.feed = w.feed AND n.person_id = w.person_id AND n.encounter_id = w.encounter_id
    AND n.amount = w.amount AND n.date IS NOT DISTINCT FROM w.date AND n.category IS NOT DISTINCT FROM w.category

-- step: corrected_without_codes
-- One row: how many new versions replace a claim that has diagnoses, or costs.
SELECT count(*)
FROM (SELECT * FROM contested ANTI JOIN restated USING (version)) n
ANTI JOIN repeats USING (version)
SEMI JOIN {held} USING (feed, person_id, encounter_id)
WHERE n.incoming AND NOT n.cancelled

-- step: codes_without_claims
-- One row: how many claims that had diagnoses, or costs, get others.
SELECT count(DISTINCT version)
FROM {new}
SEMI JOIN {held} USING (version)
ANTI JOIN {held} USING (version, {what})

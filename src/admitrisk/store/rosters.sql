-- People and coverage through the gate. The store keeps each change to them, with the day on which it became known.
-- A row with no such day is history, and so was known $always.

-- step: stated_people
-- One row per statement about a person. Of those known by a day, the one with the highest `place` is the latest.
SELECT *, row_number() OVER (PARTITION BY person_id ORDER BY known, delivery, position) AS place,
    known = min(known) OVER (PARTITION BY person_id) AS is_first
FROM (
    SELECT person_id, birth_date, sex, death_date, deceased, details, delivery, position,
        coalesce(known_date, $always) AS known, coalesce(withdrawn, $never) AS superseded
    FROM stored_people
) p

-- step: persons
-- One row per person as they finally stand. The latest value wins, and a death from any feed stands. Someone can be
-- `deceased` with no `death_date`.
WITH stated AS (
    SELECT person_id, max_by(birth_date, place) AS birth_date, max_by(sex, place) AS sex,
        max_by(death_date, place) AS death_date, coalesce(bool_or(deceased), false) AS deceased
    FROM person_versions
    WHERE superseded = $never
    GROUP BY person_id
),
died AS (SELECT person_id, min(end_date) AS death_date FROM died_in_care WHERE superseded = $never GROUP BY person_id)
SELECT s.person_id, s.birth_date, s.sex, coalesce(s.death_date, d.death_date) AS death_date,
    s.deceased OR s.death_date IS NOT NULL OR d.person_id IS NOT NULL AS deceased
FROM stated s
LEFT JOIN died d ON d.person_id = s.person_id

-- step: visible_people
-- One row per row asked about, with what was known of the person. Someone who was not `on_file` yet has the details
-- that came first, which a hospital had at their discharge. A death with no date takes the one that it later got.
WITH stated AS (
    SELECT r.row_id, max_by(v.birth_date, v.place) AS birth_date, max_by(v.sex, v.place) AS sex,
        bool_or(v.known < r.index_date) AS on_file, bool_or(v.deceased AND v.known < r.index_date) AS deceased,
        max_by(CASE WHEN v.known < r.index_date THEN v.death_date END, v.place) AS death_date
    FROM {rows} r
    JOIN person_versions v ON v.person_id = r.person_id
    WHERE (v.known < r.index_date OR v.is_first) AND r.index_date <= v.superseded
    GROUP BY r.row_id
),
died AS (
    SELECT r.row_id, min(coalesce(d.end_date, d.known)) AS death_date
    FROM {rows} r
    JOIN died_in_care d ON d.person_id = r.person_id
    WHERE d.known < r.index_date AND r.index_date <= d.superseded
    GROUP BY r.row_id
)
SELECT r.row_id, s.birth_date, s.sex, coalesce(s.on_file, false) AS on_file, coalesce(
    coalesce(s.death_date, d.death_date, CASE WHEN s.deceased THEN coalesce(p.death_date, $always) END) < r.index_date,
    false
) AS dead
FROM {rows} r
JOIN persons p ON p.person_id = r.person_id
LEFT JOIN stated s ON s.row_id = r.row_id
LEFT JOIN died d ON d.row_id = r.row_id

-- step: visible_details
-- One row per row asked about, with some display columns. Each comes from the latest statement that had it.
SELECT {columns}
FROM {rows} r
LEFT JOIN stated_people v ON v.person_id = r.person_id
    AND (v.known < r.index_date OR v.is_first) AND r.index_date <= v.superseded
GROUP BY r.row_id

-- step: span_versions
-- One row per statement of a span, which is named by its person, payer and start. Within a feed the next statement
-- supersedes it. Where it is `contested`, statements from other feeds or extracts may stand beside it.
SELECT feed, source, person_id, payer, start_date, end_date, known, withdrawn,
    least(withdrawn, lead(known) OVER (
        PARTITION BY person_id, lower(payer), start_date, feed, withdrawn ORDER BY known, delivery, position
    )) AS superseded,
    row_number() OVER (PARTITION BY person_id, lower(payer), start_date ORDER BY known, delivery, position) AS place,
    count(*) OVER (PARTITION BY person_id, lower(payer), start_date)
        > count(*) OVER (PARTITION BY person_id, lower(payer), start_date, feed, withdrawn) AS contested
FROM (
    SELECT feed, source, person_id, payer, start_date, delivery, position, coalesce(end_date, $never) AS end_date,
        coalesce(known_date, $always) AS known, coalesce(withdrawn, $never) AS withdrawn
    FROM stored_coverage
) s

-- step: spans
-- One row per feed and span of coverage as it finally stands. The latest end wins, whichever feed stated it.
SELECT DISTINCT feed, source, person_id, payer, start_date, end_date
FROM (
    SELECT feed, source, person_id, payer, start_date,
        first_value(end_date) OVER (PARTITION BY person_id, lower(payer), start_date ORDER BY place DESC) AS end_date
    FROM span_versions
    WHERE withdrawn = $never
) s
WHERE end_date >= start_date

-- step: late_rosters
-- One row per index date and feed whose roster had run out by then, with the day on which it did. That is a day in the
-- allowance before, on which over nine in ten of the feed's remaining spans end. So a few open spans do not hide it.
WITH ends AS (
    SELECT feed, end_date, known, superseded, count(*) AS spans FROM span_versions GROUP BY 1, 2, 3, 4
),
remaining AS (
    SELECT d.index_date, e.feed, e.end_date, sum(e.spans) AS spans
    FROM (SELECT DISTINCT index_date FROM {rows}) d
    JOIN ends e ON e.end_date >= add_days(d.index_date, -$allowance)
        AND e.known < d.index_date AND d.index_date <= e.superseded
    GROUP BY 1, 2, 3
)
SELECT index_date, feed, end_date
FROM (SELECT *, sum(spans) OVER (PARTITION BY index_date, feed ORDER BY end_date DESC) AS lasting FROM remaining) r
WHERE end_date < index_date AND 10 * spans > 9 * lasting

-- step: visible_spans
-- One row per row asked about and span that, as known then, covers its index date or some of the months before. None
-- ends after that date, and those with which a late roster ran out reach it.
WITH stated AS (
    SELECT r.row_id, r.index_date, s.feed, s.source, s.payer, s.start_date, first_value(s.end_date) OVER (
        PARTITION BY r.row_id, lower(s.payer), s.start_date ORDER BY s.place DESC
    ) AS end_date
    FROM {rows} r
    JOIN span_versions s ON s.person_id = r.person_id
    WHERE s.known < r.index_date AND r.index_date <= s.superseded AND s.start_date <= r.index_date
        AND (s.contested OR s.end_date >= add_days(add_months(r.index_date, -$months), -$allowance))
)
SELECT s.row_id, s.index_date, s.source, s.payer, s.start_date,
    CASE WHEN l.feed IS NULL THEN least(s.end_date, s.index_date) ELSE s.index_date END AS end_date
FROM stated s
LEFT JOIN {late} l ON l.index_date = s.index_date AND l.feed = s.feed AND l.end_date = s.end_date
WHERE s.end_date >= s.start_date AND (l.feed IS NOT NULL OR s.end_date >= add_months(s.index_date, -$months))

-- step: ever_covered
-- One row per row asked about whose person was known to have had coverage by then.
SELECT DISTINCT r.row_id
FROM {rows} r
JOIN span_versions s ON s.person_id = r.person_id
WHERE s.known < r.index_date AND r.index_date <= greatest(s.superseded, CASE WHEN s.withdrawn < $never THEN $never END)
    AND s.start_date <= least(r.index_date, s.end_date)

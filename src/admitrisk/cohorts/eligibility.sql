-- Who is eligible on an index date, by what was known then, and whose outcome can be trusted, by all that is known.

-- step: unbroken
-- One row per `unit`, a person or a row, and unbroken period of coverage: spans that overlap or touch are one.
WITH marked AS (
    SELECT *, CASE WHEN add_days(start_date, -1) <= max(end_date) OVER (
        PARTITION BY unit ORDER BY start_date ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) THEN 0 ELSE 1 END AS opens
    FROM (SELECT {unit} AS unit, start_date, max(end_date) AS end_date FROM {spans} WHERE {which} GROUP BY 1, 2) s
)
SELECT unit, min(start_date) AS start_date, max(end_date) AS end_date
FROM (SELECT *, sum(opens) OVER (PARTITION BY unit ORDER BY start_date) AS period FROM marked) m
GROUP BY unit, period

-- step: in_force
-- The same where no history is asked for. Every known span then reaches the index date, so they all overlap.
SELECT row_id AS unit, min(start_date) AS start_date, max(end_date) AS end_date FROM known_spans GROUP BY row_id

-- step: last_care
-- One row per person who died on an unknown day, with the last day on which they are known to have been alive.
SELECT p.person_id, max(coalesce(e.end_date, e.start_date)) AS alive_until
FROM {encounters} e
JOIN persons p ON p.person_id = e.person_id
WHERE p.deceased AND p.death_date IS NULL
GROUP BY p.person_id

-- step: standing
-- One row per candidate, with what was known of the person and their coverage. `alive_until` is the day of death or,
-- where that is unknown, of the last care. It is NULL for the living.
SELECT c.*, v.birth_date, v.on_file, v.dead OR {died_since} AS dead, p.death_date,
    CASE WHEN p.deceased THEN coalesce(p.death_date, l.alive_until, $always) END AS alive_until,
    add_days(add_months(c.index_date, $months), $days - 1) AS last_day,
    e.row_id IS NOT NULL AS ever_covered, u.start_date AS covered_from, k.row_id IS NOT NULL AS has_claims
FROM {candidates} c
JOIN persons p ON p.person_id = c.person_id
JOIN {people} v ON v.row_id = c.row_id
LEFT JOIN last_care l ON l.person_id = c.person_id
LEFT JOIN {ever_covered} e ON e.row_id = c.row_id
LEFT JOIN ({unbroken}) u ON u.unit = c.row_id AND u.end_date = c.index_date
LEFT JOIN (SELECT DISTINCT row_id FROM known_spans WHERE source = 'claims' AND end_date = index_date) k
    ON k.row_id = c.row_id

-- step: recently_seen
-- One row per candidate with a visible encounter in the 24 months before.
SELECT DISTINCT row_id FROM {encounters} WHERE start_date >= add_months(index_date, -24)

-- step: screened
-- One row per candidate, with the first reason, if any, for which it is left out. None of them looks at the outcome.
-- Those after the test of $as_of ask whether an outcome could be seen.
SELECT s.*, u.end_date AS covered_until, k.end_date AS claims_until,
    CASE
        WHEN s.left_out_first IS NOT NULL THEN s.left_out_first
        WHEN NOT s.on_file AND s.stay_start IS NULL THEN 'uncovered'
        WHEN s.birth_date IS NULL THEN 'no_birth_date'
        WHEN add_months(s.birth_date, 18 * 12) > s.index_date THEN 'child'
        WHEN $as_of IS NULL AND s.alive_until < s.index_date THEN 'dead'
        -- A death with no date keeps someone off every list, but not out of training while they were still in care.
        WHEN s.dead AND ($as_of IS NOT NULL OR s.death_date IS NOT NULL OR s.alive_until IS NULL) THEN 'dead'
        WHEN s.covered_from IS NULL AND (s.ever_covered OR (s.stay_start IS NULL AND r.row_id IS NULL)) THEN 'uncovered'
        WHEN $min_history > 0 AND NOT coalesce(s.covered_from <= add_months(s.index_date, -$min_history), false)
            THEN 'short_history'
        WHEN $as_of IS NOT NULL THEN NULL
        WHEN s.last_day > $complete_through THEN 'incomplete'
        WHEN $needs_death_date AND s.death_date IS NULL AND s.alive_until < s.last_day THEN 'undated_death'
        WHEN (s.ever_covered OR f.start_date <= s.index_date)
            AND NOT coalesce(u.end_date >= least(s.last_day, s.alive_until), false) THEN 'coverage_ends'
        WHEN $claims_roster AND NOT $everyone AND NOT coalesce(k.end_date >= least(s.last_day, s.alive_until), false)
            THEN 'no_claims'
    END AS left_out,
    $claims_roster AND NOT s.has_claims AS no_claims
FROM standing s
LEFT JOIN recently_seen r ON r.row_id = s.row_id
LEFT JOIN (SELECT unit, min(start_date) AS start_date FROM covered GROUP BY unit) f ON f.unit = s.person_id
LEFT JOIN covered u ON u.unit = s.person_id AND s.index_date BETWEEN u.start_date AND u.end_date
LEFT JOIN claims_covered k ON k.unit = s.person_id AND s.index_date BETWEEN k.start_date AND k.end_date

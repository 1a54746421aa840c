-- Tells a delivery's changes to people or coverage from its repeats. These steps run at load time, on DuckDB alone.
-- {n}, {o} and {x} are what those rows are about: a person, or a person's span. {same} says that n and o say the same.

-- step: said
-- One row per distinct incoming row of the feed.
SELECT {said}, known_date, withdrawn, max(delivery) AS delivery, max(position) AS position
FROM {rows}
WHERE feed = $feed
GROUP BY ALL

-- step: arrivals
-- One row per such row, with the day from which it is `known`. A change that has no date corrects the latest statement,
-- and takes its day. A repeat keeps its earlier day, unless a row since then has said otherwise. Rows that state their
-- own days are taken at their word if there are several on one subject.
WITH stored AS (SELECT *, coalesce(known_date, $always) AS known FROM {held}),
latest AS (SELECT {o} AS subject, max(known) AS known FROM stored o GROUP BY 1 HAVING bool_or(feed = $feed)),
due AS MATERIALIZED (
    SELECT n.*, coalesce(n.known_date, $received, l.known, $always) AS due,
        n.known_date IS NOT NULL AND count(*) OVER (PARTITION BY {n}) > 1 AS is_exact
    FROM said_{table} n
    LEFT JOIN latest l ON l.subject = {n}
),
others AS (SELECT o.* FROM stored o ANTI JOIN said_{table} n ON {same} WHERE o.withdrawn IS NULL),
alike AS MATERIALIZED (
    SELECT n.*, o.known, (o.known, o.delivery, o.position) AS place
    FROM due n
    JOIN stored o ON {same}
    WHERE o.withdrawn IS NULL AND CASE WHEN n.is_exact THEN o.known = n.due ELSE o.known <= n.due END
),
repeats AS (
    SELECT position, max(known) AS known
    FROM alike
    ANTI JOIN (
        SELECT n.position, n.known FROM alike n JOIN others x ON {x} = {n}
        WHERE (x.known, x.delivery, x.position) > n.place AND x.known <= n.due AND {contradicts}
    ) USING (position, known)
    GROUP BY position
)
SELECT n.*, coalesce(r.known, n.due) AS known, r.position IS NULL AS is_new
FROM due n
LEFT JOIN repeats r USING (position)

-- step: staying
-- One row per stored row of the feed that no incoming one stands in for. A full extract withdraws them: on the day it
-- came, or else on the day from which its own row on that subject is known. What was then never in force goes.
SELECT * EXCLUDE (until) REPLACE (CASE WHEN $replace THEN coalesce(withdrawn, until) ELSE withdrawn END AS withdrawn)
FROM (
    SELECT o.*, coalesce($received, l.known, $always) AS until
    FROM (
        SELECT o.* FROM {held} o
        ANTI JOIN arrivals_{table} n ON {same} AND n.known = coalesce(o.known_date, $always) AND o.withdrawn IS NULL
        WHERE o.feed = $feed
    ) o
    LEFT JOIN (SELECT {n} AS subject, max(known) AS known FROM arrivals_{table} n GROUP BY 1) l ON l.subject = {o}
)
WHERE NOT $replace OR withdrawn IS NOT NULL OR until > coalesce(known_date, $always)

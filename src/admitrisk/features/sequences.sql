-- Visit sequences. A visit is one person's visible facts of one service day.

-- step: tokens
-- One row per row, day and token, over the row's latest visits.
WITH tokens AS (
    SELECT DISTINCT row_id, days_between(day, index_date) AS days_before, token FROM ({facts}) f
)
SELECT row_id, days_before, token
FROM (SELECT *, dense_rank() OVER (PARTITION BY row_id ORDER BY days_before) AS from_last FROM tokens) t
WHERE from_last <= $most_visits

-- step: counts
-- One row.
SELECT count(DISTINCT CAST(row_id AS BIGINT) * 1000000 + days_before) AS visits, count(*) AS events,
    count(DISTINCT token) AS codes
FROM ({tokens}) t

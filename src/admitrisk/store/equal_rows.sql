-- Rows of one delivery that may be equal. {said} lists the columns in which they would be.

-- step: grouped
-- One row per distinct row. `stated` sorts after `delivered` and `assumed`, so a date of the row's own wins.
SELECT {said}, max(basis) AS basis, min(delivery) AS delivery,
    coalesce(min(CASE WHEN basis = 'stated' THEN known_date END), min(known_date)) AS known_date
FROM ({rows}) r
GROUP BY {said}

-- step: numbered
-- One row per cost. Equal costs are numbered, so that they all count and yet a file loaded again adds none.
SELECT {said}, basis, delivery, known_date,
    CAST(row_number() OVER (PARTITION BY {said} ORDER BY known_date, basis) AS INTEGER) AS copy
FROM ({rows}) r

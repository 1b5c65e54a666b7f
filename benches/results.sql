-- The tables and the chart of docs/results.md, from the files that results.sh has written.
CREATE TEMP TABLE study AS
SELECT *, date_part('month', train_from) AS month FROM (
    SELECT 1 AS place, 'PULSE' AS name, * FROM 'pulse.csv'
    UNION ALL SELECT 2, 'TGN', * FROM 'tgn.csv'
    UNION ALL SELECT 3, 'TGN, as published', * FROM 'tgn_published.csv'
    UNION ALL SELECT 4, 'GraphMixer', * FROM 'graphmixer.csv'
    UNION ALL SELECT 5, 'GraphMixer, as published', * FROM 'graphmixer_published.csv'
    UNION ALL SELECT 6, 'DyGFormer', * FROM 'dygformer.csv'
    UNION ALL SELECT 7, 'DyGFormer, as published', * FROM 'dygformer_published.csv'
    UNION ALL SELECT 9, 'PULSE, a day ahead', * FROM 'lead.csv'
);

SELECT DISTINCT train_from, train_edges, val_edges, test_edges FROM study ORDER BY train_from;

-- AUC on the seven kinds, under the floors.
SELECT month, name, trained_with,
    max(auc) FILTER (WHERE kind = 'sender') AS sender,
    max(auc) FILTER (WHERE kind = 'receiver') AS receiver,
    max(auc) FILTER (WHERE kind = 'loop') AS loop,
    max(auc) FILTER (WHERE kind = '6h') AS "6h",
    max(auc) FILTER (WHERE kind = '12h') AS "12h",
    max(auc) FILTER (WHERE kind = '24h') AS "24h",
    max(auc) FILTER (WHERE kind = 'overall') AS overall
FROM (
    SELECT month, place, name, trained_with, kind, auc FROM study
    UNION ALL SELECT month, place - 1, 'floor', '', kind, floor_auc FROM study WHERE model = 'pulse'
)
GROUP BY month, place, name, trained_with ORDER BY month, place, trained_with DESC;

-- The average rank by overall AUC.
SELECT name,
    avg(rank) FILTER (WHERE trained_with = 'random') AS random,
    avg(rank) FILTER (WHERE trained_with = 'historical') AS historical,
    avg(rank) FILTER (WHERE trained_with = 'dins') AS dins
FROM study WHERE kind = 'overall'
GROUP BY place, name ORDER BY place;

-- The ablations, over five seeds.
SELECT date_part('month', train_from) AS month, trained_with,
    avg(auc) FILTER (WHERE kind = 'overall') AS overall,
    stddev(auc) FILTER (WHERE kind = 'overall') AS deviation,
    avg(auc) FILTER (WHERE kind = 'sender') AS sender,
    avg(auc) FILTER (WHERE kind = 'loop') AS loop,
    avg(auc) FILTER (WHERE kind = '6h') AS "6h"
FROM (
    SELECT train_from, trained_with, kind, auc FROM 'ablations.csv'
    UNION ALL SELECT train_from, 'floor', kind, floor_auc FROM 'ablations.csv' WHERE trained_with = 'dins'
)
GROUP BY 1, 2 ORDER BY 1, 2;

COPY (
    SELECT name, kind, trained_with, auc FROM (
        SELECT place, name, kind, trained_with, auc FROM study
        UNION ALL SELECT place, name, kind, 'floor', floor_auc FROM study
    )
    WHERE place <= 3
    ORDER BY place, array_position(['sender', 'receiver', 'loop', '6h', '12h', '24h', 'overall'], kind),
        array_position(['floor', 'random', 'historical', 'dins'], trained_with)
) TO 'results.svg' WITH (chart = 'bar', x = 'kind', y = 'auc', series = 'trained_with', facet = 'name');

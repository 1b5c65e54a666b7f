-- The DINS study, from Pushshift dumps of r/wallstreetbets to its tables and its bar chart.
--
--     tidegraph study < examples/meme_stocks.sql
--
-- Put the dumps in dumps/, or change the two paths. On a graph of millions of edges the networks
-- want a GPU; on a CPU, name PULSE in their place. Each CSV file grows as models finish, so a run
-- that is stopped keeps what it has. To run the rest, add `folds = '7, 8'` and write to another
-- file, such as study2.csv, since COPY replaces its file. The tables read every such file.

CREATE GRAPH IF NOT EXISTS gme WITH (resolution = '5 minutes') AS
SELECT src, dst, ts
FROM reddit(submissions => 'dumps/*submissions*', comments => 'dumps/*comments*', mentions => 'GME, GameStop')
WHERE ts >= '2020-09-01' AND ts < '2021-09-01';

SHOW GRAPHS;

-- Train on a month, and validate and test on the next. As in the paper, only users who were seen in
-- training are tested.
COPY (
    CROSS VALIDATE TGN, DYGFORMER, GRAPHMIXER ON gme BY MONTH
    WITH (negatives = 'random, historical, dins', unseen_nodes = 'drop', epochs = 50)
) TO 'study.csv';

-- The rank table: 1 is the best of the three strategies.
SELECT model, trained_with, avg(rank) AS mean_rank, avg(auc) AS mean_auc, avg(floor_auc) AS floor_auc
FROM 'study*.csv' WHERE kind = 'overall'
GROUP BY model, trained_with ORDER BY model, mean_rank;

-- The training time of each model and strategy, validation included.
SELECT model, trained_with, avg(seconds) AS seconds
FROM 'study*.csv' WHERE kind = 'overall'
GROUP BY model, trained_with ORDER BY model, trained_with;

-- The bar chart: a panel a month, the seven kinds of test negative, a colour a training strategy.
COPY (
    SELECT kind, auc, trained_with, to_char(train_from::TIMESTAMP, '%Y-%m') AS month
    FROM 'study*.csv' WHERE model = 'dygformer'
) TO 'dygformer.svg' WITH (chart = 'bar', x = 'kind', y = 'auc', series = 'trained_with', facet = 'month');

COPY (
    CROSS VALIDATE DYGFORMER ON gme BY MONTH
    WITH (negatives = 'dins-temporal, dins-loop, dins-sender, dins-enhancement', unseen_nodes = 'drop', epochs = 50)
) TO 'ablations.csv';

-- The ablation table: overall AUC with each part of DINS left out.
SELECT train_from,
    avg(auc) FILTER (WHERE trained_with = 'dins') AS dins,
    avg(auc) FILTER (WHERE trained_with = 'dins-temporal') AS without_temporal,
    avg(auc) FILTER (WHERE trained_with = 'dins-loop') AS without_loop,
    avg(auc) FILTER (WHERE trained_with = 'dins-sender') AS without_sender,
    avg(auc) FILTER (WHERE trained_with = 'dins-enhancement') AS without_enhancement,
    avg(floor_auc) AS floor_auc
FROM (
    SELECT train_from, model, trained_with, kind, auc, floor_auc FROM 'study*.csv'
    UNION ALL
    SELECT train_from, model, trained_with, kind, auc, floor_auc FROM 'ablations*.csv'
)
WHERE model = 'dygformer' AND kind = 'overall'
GROUP BY train_from ORDER BY train_from;

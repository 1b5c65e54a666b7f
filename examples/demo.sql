-- DINS beside RANDOM, on a graph named demo.
SHOW GRAPHS;

SELECT kind, label, count(*) AS samples
FROM (SAMPLE NEGATIVE DINS FROM demo)
GROUP BY kind, label ORDER BY kind;

TRAIN MODEL with_random USING PULSE ON demo WITH (negatives = 'random');
TRAIN MODEL with_dins USING PULSE ON demo WITH (negatives = 'dins');

SELECT kind, dins.floor_auc AS floor, random.auc AS trained_with_random, dins.auc AS trained_with_dins
FROM (EVALUATE MODEL with_dins) AS dins JOIN (EVALUATE MODEL with_random) AS random USING (kind)
ORDER BY array_position(['sender', 'receiver', 'loop', '6h', '12h', '24h', 'overall'], kind);

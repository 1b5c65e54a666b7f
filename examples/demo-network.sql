-- DINS beside RANDOM for a network, on a graph named demo.
TRAIN MODEL tgn_random USING TGN ON demo WITH (negatives = 'random', epochs = 5);
TRAIN MODEL tgn_dins USING TGN ON demo WITH (negatives = 'dins', epochs = 5);

SELECT kind, dins.floor_auc AS floor, random.auc AS trained_with_random, dins.auc AS trained_with_dins
FROM (EVALUATE MODEL tgn_dins) AS dins JOIN (EVALUATE MODEL tgn_random) AS random USING (kind)
ORDER BY array_position(['sender', 'receiver', 'loop', '6h', '12h', '24h', 'overall'], kind);

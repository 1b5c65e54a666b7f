-- Who will fall silent, on a graph named demo, and why the model thinks so.
TRAIN MODEL churn USING PULSE ON demo PREDICT count(*) = 0 FOR EACH src WITH (horizon = '7 days');

SELECT positives, negatives, auc, floor_auc, floor_rule FROM (EVALUATE MODEL churn);

SELECT node, last_ts, score FROM predict('churn', k => 5);

SELECT * FROM explain('churn') LIMIT 5;

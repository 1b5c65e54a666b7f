-- Who will pay within ten minutes, on a chat graph named demo.
SELECT kind, count(*) AS edges, count(*) FILTER (WHERE paid) AS paid
FROM demo GROUP BY kind ORDER BY edges DESC;

TRAIN MODEL donors USING TDGNN ON demo WITH (label = 'paid', horizon = '10 minutes', split = '50/25/25');
EVALUATE MODEL donors;

SELECT * FROM predict('donors', k => 10);

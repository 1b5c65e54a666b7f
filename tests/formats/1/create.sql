-- A segment with a table file of its own, then a late one in the log.
CREATE GRAPH forum WITH (resolution = '5 minutes') AS SELECT * FROM simulated_forum(edges => 17000);
INSERT INTO forum VALUES ('a name longer than twelve bytes', 'user1', '2021-01-15');

CREATE GRAPH ratings (
    src BIGINT, dst BIGINT, ts TIMESTAMP, stars DOUBLE, votes BIGINT, seen BOOLEAN, note TEXT, edited TIMESTAMP,
    wide FLOAT[2], narrow HALF[2]
) WITH (bipartite = true);
INSERT INTO ratings VALUES
    (1, 1, 1.000001, 4.5, 3, true, 'naïve, "quoted"', '2021-01-01', [1, 2], [0.5, 0.25]),
    (9007199254740993, -2, -1, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

TRAIN MODEL pulse USING PULSE ON forum WITH (epochs = 1);
TRAIN MODEL tgn USING TGN ON forum WITH (epochs = 1, dim = 8, time_dim = 4, neighbors = 3);
TRAIN MODEL bank USING EDGEBANK ON forum;

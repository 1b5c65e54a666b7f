-- A segment with a table file of its own, which then gets other columns, patches and deleted rows.
CREATE GRAPH forum WITH (resolution = '5 minutes') AS
    SELECT *, true AS unwanted FROM simulated_forum(edges => 17000);
ALTER GRAPH forum ADD COLUMN note TEXT;
ALTER GRAPH forum DROP COLUMN unwanted;
UPDATE forum SET note = 'to ' || dst WHERE src = 'user1';
UPDATE forum SET dst = 'a name longer than twelve bytes' WHERE src = 'user2' AND ts < '2021-02-01';
DELETE FROM forum WHERE 'user3' IN (src, dst);

-- Likewise a table, with a time column.
CREATE TABLE prices AS
    SELECT 'ticker ' || value % 50 AS ticker, to_timestamp(value / 50) AS ts, (value % 7) / 4.0 AS price FROM range(12000);
UPDATE prices SET price = NULL WHERE ticker = 'ticker 7';
DELETE FROM prices WHERE ticker = 'ticker 8' AND ts > 2;

-- A table in the log, with every type.
CREATE TABLE accounts (
    id BIGINT, opened DATE, balance DOUBLE, active BOOLEAN, note TEXT, seen TIMESTAMP, wide FLOAT[2], narrow HALF[2]
);
INSERT INTO accounts VALUES
    (9007199254740993, '1969-12-31', 4.5, true, 'naïve, "quoted"', 1.000001, [1, 2], [0.5, 0.25]),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE VIEW noted AS SELECT src, note FROM forum WHERE note <> 'it''s';
TRAIN MODEL bank USING EDGEBANK ON forum;

SELECT count(*) AS edges, count(DISTINCT src || ' ' || dst) AS pairs, min(ts) AS first, max(ts) AS last,
    sum(to_unixtime(ts) % 1009 * (length(src) + 2 * length(dst))) AS digest
FROM forum;
SELECT * FROM neighbors('forum', 'user1', at => '2021-02-16', k => 3, direction => 'out');
SELECT count(*) AS edges FROM neighbors('forum', 'user3');
SELECT count(*) AS notes, sum(length(note)) AS letters FROM noted;
SELECT count(*) AS quotes, count(price) AS prices, sum(price * to_unixtime(ts)) AS digest FROM prices;
SELECT * FROM prices WHERE ticker = 'ticker 8';
SELECT id, opened, balance, active, note, seen, wide[2]::DOUBLE AS wide, narrow[2]::DOUBLE AS narrow FROM accounts;
SELECT score('bank', src, dst, ts) AS bank FROM forum WHERE ts >= '2021-03-01' LIMIT 5;

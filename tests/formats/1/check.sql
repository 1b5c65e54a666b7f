SELECT count(*) AS edges, count(DISTINCT src || ' ' || dst) AS pairs, min(ts) AS first, max(ts) AS last,
    sum(to_unixtime(ts) % 1009 * (length(src) + 2 * length(dst))) AS digest
FROM forum;
SELECT * FROM neighbors('forum', 'user1', at => '2021-01-16', k => 3);
SELECT src, dst, ts, stars, votes, seen, note, edited, wide[2]::DOUBLE AS wide, narrow[2]::DOUBLE AS narrow FROM ratings;
SELECT node, side FROM nodes('ratings');
SELECT round(score('pulse', src, dst, ts), 3) AS pulse, round(score('tgn', src, dst, ts), 3) AS tgn,
    score('bank', src, dst, ts) AS bank
FROM forum WHERE ts >= '2021-03-01' LIMIT 5;

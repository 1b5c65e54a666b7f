#!/usr/bin/env bash
# Makes the figures of docs/results.md: benches/results.sh DATA OUT [PART...]
#
# DATA holds forum/edges.csv.gz and benchmarks/. Each part of the study writes OUT/PART.csv, and
# `tables` prints the tables and draws the chart from those files.
# With no part named, all of them run.
set -euo pipefail
here="$(cd "$(dirname "$0")" && pwd)"
binary="${TIDEGRAPH_BINARY:-$here/../bin/tidegraph}"
data="$(cd "$1" && pwd)"
data="${data//\'/\'\'}"
mkdir -p "$2"
cd "$2"
shift 2

# study PART MODEL OPTIONS: trains on October and on November 2021, and tests on the month after.
study() {
    "$binary" "$1.db" <<SQL
CREATE GRAPH IF NOT EXISTS forum FROM '$data/forum/edges.csv.gz' WITH (resolution = '5 minutes');
COPY (
    CROSS VALIDATE $2 ON forum WHERE ts >= '2021-10-01' AND ts < '2022-01-01' BY MONTH
    WITH (unseen_nodes = 'drop', $3)
) TO '$1.csv';
SQL
}

# PULSE with its defaults, in the settings of the published figures, and on the forum.
published() {
    "$binary" published.db <<SQL
CREATE GRAPH IF NOT EXISTS college FROM '$data/benchmarks/CollegeMsg.txt.gz';
CREATE GRAPH IF NOT EXISTS enron FROM '$data/benchmarks/ml_enron.csv.gz';
CREATE GRAPH IF NOT EXISTS forum FROM '$data/forum/edges.csv.gz' WITH (resolution = '5 minutes');
SQL
    local TIMEFORMAT='trained in %1R s' graph negatives
    for graph in college enron; do
        time "$binary" published.db -c "TRAIN OR REPLACE MODEL m USING PULSE ON $graph WITH (negatives = 'random')"
        for negatives in random historical inductive; do
            "$binary" published.db -c "EVALUATE MODEL m WITH (negatives = '$negatives', protocol = 'dyglib')"
        done
    done
    for negatives in dins random; do
        time "$binary" published.db -c "TRAIN OR REPLACE MODEL m USING PULSE ON forum
            WHERE ts >= '2021-10-01' AND ts < '2021-12-01'
            WITH (negatives = '$negatives', validate_from = '2021-11-01', test_from = '2021-11-16')"
        "$binary" published.db -c "EVALUATE MODEL m; EVALUATE MODEL m WITH (negatives = 'ranking')"
    done
}

strategies="negatives = 'random, historical, dins'"
as_published="$strategies, loss = 'kinds', time_scale = 'linear', directed = false, average_weights = false"
(($#)) || set -- pulse lead ablations {tgn,graphmixer,dygformer}{,_published} tables published
for part in "$@"; do
    case "$part" in
    pulse) study pulse PULSE "$strategies" ;;
    lead) study lead PULSE "$strategies, lead = '1 day'" ;;
    ablations) study ablations PULSE "negatives = 'dins, dins-temporal, dins-loop, dins-sender, dins-enhancement', repeats = 5" ;;
    tgn) study tgn TGN "$strategies, epochs = 2" ;;
    graphmixer) study graphmixer GRAPHMIXER "$strategies, epochs = 1" ;;
    dygformer) study dygformer DYGFORMER "$strategies, epochs = 1" ;;
    tgn_published) study "$part" TGN "$as_published, epochs = 6" ;;
    graphmixer_published) study "$part" GRAPHMIXER "$as_published, epochs = 2" ;;
    dygformer_published) study "$part" DYGFORMER "$as_published, epochs = 2" ;;
    published) published ;;
    tables) "$binary" tables.db <"$here/results.sql" ;;
    *) echo "there is no part named $part" >&2 && exit 1 ;;
    esac
done

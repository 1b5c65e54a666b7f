#!/usr/bin/env bash
# Makes the figures of docs/results.md: benches/results.sh DATA OUT [PART...]
#
# DATA holds forum/edges.csv.gz. Each part of the study writes OUT/PART.csv, and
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

strategies="negatives = 'random, historical, dins'"
as_published="$strategies, loss = 'kinds', time_scale = 'linear', directed = false, average_weights = false"
(($#)) || set -- pulse lead ablations {tgn,graphmixer,dygformer}{,_published} tables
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
    tables) "$binary" tables.db <"$here/results.sql" ;;
    *) echo "there is no part named $part" >&2 && exit 1 ;;
    esac
done

#!/usr/bin/env bash
# Builds the graph of a live chat, trains TDGNN on it, and lists who is likely to pay next.
# DATA names a chat log, and WITH gives more arguments of chat_graph(). Without DATA, one is simulated.
set -euo pipefail
here="$(dirname "$0")"
database="$(mktemp -d)"
trap 'rm -rf "$database"' EXIT

if [[ -n "${DATA:-}" ]]; then
    path="${DATA/#\~\//$HOME/}"
    prepare=""
    printf '\nThe chat in %s. The sentence encoder is downloaded the first time.\n\n' "$DATA"
else
    path="simulated"
    prepare="CREATE TEMP VIEW simulated AS SELECT * FROM simulated_chat(messages => 40000);"
    printf '\nThis stream is SIMULATED. For your own: make demo-chat DATA=stream.live_chat.json\n\n'
fi
create="CREATE GRAPH demo AS SELECT * FROM chat_graph('${path//\'/\'\'}'${WITH:+, $WITH});"
{ echo "$prepare $create"; cat "$here/demo-chat.sql"; } |
    "${TIDEGRAPH_BINARY:-$here/../bin/tidegraph}" "$database"

cat <<'END'
The model learnt from the first half of the stream and was tested on the last quarter. AUC is the
chance that a viewer who is about to pay scores above one who is not: 0.5 is chance and 1 is perfect.
The last table is what a streamer would see at the end: each viewer's chance of paying within ten
minutes. examples/follow_chat.py keeps that list current while a log grows.
END

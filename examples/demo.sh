#!/usr/bin/env bash
# Trains PULSE with DINS and with RANDOM negatives, and tests both on the seven kinds of negative.
# If the command has the networks, it then does the same with TGN.
# DATA names a file of edges, and WITH gives options for reading it. Without DATA, a forum is simulated.
set -euo pipefail
here="$(dirname "$0")"
binary="${TIDEGRAPH_BINARY:-$here/../bin/tidegraph}"
database="$(mktemp -d)"
trap 'rm -rf "$database"' EXIT

if [[ -n "${DATA:-}" ]]; then
    path="${DATA/#\~\//$HOME/}"
    create="CREATE GRAPH demo FROM '${path//\'/\'\'}' ${WITH:+WITH ($WITH)};"
    printf '\nThe edges of %s\n\n' "$DATA"
else
    create="CREATE GRAPH demo WITH (resolution = '5 minutes') AS SELECT * FROM simulated_forum();"
    printf '\nThis forum is SIMULATED. For your own edges: make demo DATA=edges.csv\n\n'
fi
{ echo "$create"; cat "$here/demo.sql"; } | "$binary" "$database"

cat <<'END'
Each row sets the real test edges against one kind of false edge: a wrong sender, a wrong receiver,
a post that was never made, or the right pair 6, 12 or 24 hours late. The figures are AUC, where 0.5
is chance and 1 is perfect. The floor is what the best rule without weights scores.
END

# A command without the networks refuses TGN by name, before it looks for the option.
answer="$("$binary" "$database" -c "TRAIN MODEL tgn USING TGN ON demo WITH (epochs = 0)" 2>&1 || true)"
if [[ "$answer" == *"unknown kind of model"* ]]; then
    printf '\nThis command has no networks. After `make build`, examples/demo.sh also trains TGN.\n'
else
    printf '\nThe same with a network, TGN, for five epochs\n\n'
    "$binary" "$database" <"$here/demo-network.sql"
fi

printf '\nA forecast: who will send nothing in the next seven days\n\n'
if "$binary" "$database" <"$here/demo-churn.sql"; then
    cat <<'END'
The floor is the best rule without weights. The list has the nodes likeliest to fall silent, and the
last table the inputs that the model relies on. For one node: SELECT * FROM explain('churn', 'its id');
END
else
    printf '\nThis graph cannot support that forecast. HELP predict says how to ask another.\n'
fi

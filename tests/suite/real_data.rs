//! The main job on real data, from the folder that `TIDEGRAPH_SHARED` names. Skipped without it.

use std::path::PathBuf;

use libtest_mimic::Trial;

use crate::sandbox::{Sandbox, repository};

fn data() -> PathBuf {
    let shared = std::env::var_os("TIDEGRAPH_SHARED").unwrap_or("../shared".into());
    repository().join(shared).join("data")
}

fn file(name: &str) -> String {
    format!(
        "'{}'",
        data().join(name).to_str().unwrap().replace('\'', "''")
    )
}

fn graphs_have_their_published_counts() {
    let sandbox = Sandbox::new();
    for (name, path, options) in [
        ("college", "benchmarks/CollegeMsg.txt.gz", ""),
        ("enron", "benchmarks/ml_enron.csv.gz", ""),
        ("forum", "forum/edges.csv.gz", ""),
        ("math", "benchmarks/sx-mathoverflow.txt.gz", ""),
        (
            "otc",
            "benchmarks/soc-sign-bitcoinotc.csv.gz",
            "WITH (columns = 'src, dst, rating, ts')",
        ),
    ] {
        sandbox.csv(&format!(
            "CREATE GRAPH {name} FROM {} {options}",
            file(path)
        ));
    }
    let graphs = sandbox.json("SHOW GRAPHS");
    let counts =
        |column: &str| Vec::from_iter(graphs.iter().map(|graph| graph[column].as_u64().unwrap()));
    assert_eq!(counts("edges"), [59_835, 125_235, 211_977, 506_550, 35_592]);
    assert_eq!(counts("nodes"), [1_899, 184, 38_438, 24_818, 5_881]);
    assert_eq!(counts("loops"), [0, 16_410, 16_770, 116_109, 0]);
    assert_eq!(counts("pairs")[2], 165_634);
}

/// `reddit()` of a subreddit's two tables: as they are, and as compressed JSON Lines.
fn reddit_calls(sandbox: &Sandbox, subreddit: &str) -> [String; 2] {
    let [posts, comments] =
        ["submissions", "comments"].map(|table| file(&format!("{subreddit}/{table}.csv.gz")));
    sandbox.csv(&format!(
        "COPY (SELECT * FROM {posts}) TO 'RS.jsonl.zst';
         COPY (SELECT * FROM {comments}) TO 'RC.jsonl.zst'"
    ));
    let json = "reddit('RS.jsonl.zst', 'RC.jsonl.zst')";
    [format!("reddit({posts}, {comments})"), json.into()]
}

fn reddit_dumps_give_their_published_edges() {
    let sandbox = Sandbox::new();
    let edges = file("forum/edges.csv.gz");
    let expected = sandbox.csv(&format!("SELECT * FROM {edges}"));
    for call in reddit_calls(&sandbox, "forum") {
        let sql = format!("SELECT src, dst, to_unixtime(ts) AS ts FROM {call}");
        assert!(sandbox.csv(&sql) == expected, "{call}");
    }
    for call in reddit_calls(&sandbox, "wsb") {
        let graphs = sandbox.json(&format!(
            "DROP GRAPH IF EXISTS g; CREATE GRAPH g AS SELECT * FROM {call}; SHOW GRAPHS"
        ));
        let counts = ["edges", "nodes", "loops"].map(|column| graphs[0][column].as_u64().unwrap());
        assert_eq!(counts, [36_030, 17_934, 14_569]);
    }
}

fn pulse_gains_from_dins_on_the_forum() {
    let sandbox = Sandbox::new();
    let forum = file("forum/edges.csv.gz");
    sandbox.csv(&format!(
        "CREATE GRAPH forum FROM {forum} WITH (resolution = '5 minutes')"
    ));
    let overall = |negatives: &str| {
        sandbox.csv(&format!(
            "TRAIN OR REPLACE MODEL m USING PULSE ON forum WHERE ts >= '2021-10-01' AND ts < '2021-12-01'
             WITH (negatives = '{negatives}', validate_from = '2021-11-01', test_from = '2021-11-16')"
        ));
        sandbox.number("SELECT auc FROM (EVALUATE MODEL m) WHERE kind = 'overall'")
    };
    let (dins, random) = (overall("dins"), overall("random"));
    assert!(
        dins >= 0.93 && dins >= random + 0.2,
        "DINS {dins}, RANDOM {random}"
    );
}

fn tgbl_wiki_has_its_published_split_and_baselines() {
    let (sandbox, edges) = (Sandbox::new(), file("benchmarks/wikipedia.csv.gz"));
    sandbox.csv(&format!(
        "CREATE GRAPH wiki FROM {edges};
         TRAIN MODEL m USING EDGEBANK ON wiki WITH (protocol = 'tgb')"
    ));
    let evaluate = |given: &str| {
        let sql = format!("EVALUATE MODEL m WITH (protocol = 'tgb', {given})");
        sandbox.json(&sql).remove(0)
    };
    let validation = evaluate("per_edge = 1, part = 'validation'");
    let test = evaluate("per_edge = 1000");
    let sizes = [&validation, &test].map(|row| row["positives"].as_u64().unwrap());
    let rest = sandbox.number("SELECT count(*) FROM wiki") as u64 - sizes[0] - sizes[1];
    assert_eq!((rest, sizes), (110_232, [23_621; 2]));
    let rounded = |column: &str| format!("{:.4}", test[column].as_f64().unwrap());
    assert_eq!(["mrr", "floor_mrr"].map(rounded), ["0.5250", "0.8206"]);
    assert_eq!(
        test["floor_rule"],
        "the pair's last time, then the receiver's"
    );
}

/// The filter and the windows need no real vectors, so the text's length stands in for the encoder.
fn the_stream_has_its_published_counts_however_it_is_read() {
    let (sandbox, stream) = (Sandbox::new(), file("chat/stream.csv.gz"));
    let counts = format!(
        "SELECT count(*), count(DISTINCT author), count(*) FILTER (WHERE paid) FROM chat({stream})"
    );
    assert!(sandbox.csv(&counts).ends_with("\n25453,1779,87\n"));
    let log = format!(
        "CREATE TEMP TABLE log AS SELECT *, [sin(length(text)), cos(length(text))] AS embedding FROM chat({stream})"
    );
    sandbox.csv(&format!(
        "{log}; CREATE TEMP VIEW start AS SELECT * FROM log LIMIT 12345;
         CREATE GRAPH g AS SELECT * FROM chat_graph('start');
         INSERT INTO g SELECT * FROM chat_graph('log', continue => 'g')"
    ));
    assert!(
        sandbox.csv("SELECT * FROM g")
            == sandbox.csv(&format!("{log}; SELECT * FROM chat_graph('log')"))
    );
    let loops = sandbox.csv("SELECT count(*), count(*) FILTER (WHERE paid) FROM g WHERE src = dst");
    assert!(loops.ends_with("\n25453,87\n"));
}

pub fn trials() -> Vec<Trial> {
    let trials: Vec<Trial> = crate::trials![
        graphs_have_their_published_counts,
        reddit_dumps_give_their_published_edges,
        pulse_gains_from_dins_on_the_forum,
        tgbl_wiki_has_its_published_split_and_baselines,
        the_stream_has_its_published_counts_however_it_is_read,
    ];
    trials
        .into_iter()
        .map(|trial| trial.with_ignored_flag(!data().is_dir()))
        .collect()
}

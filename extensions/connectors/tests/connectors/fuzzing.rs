//! Damaged dumps and logs give rows or an error, and never a panic or text that is not UTF-8.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_connectors::Reddit;
use tidegraph_io::Input;

use crate::chat::{self, logs};
use crate::mutation::{cases, mutated};
use crate::sandbox::{Sandbox, options};

#[test]
fn reddit_dumps() {
    let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(6));
    let posts =
        b"{\"id\":\"p\",\"author\":\"a\",\"created_utc\":1,\"title\":\"GME \\ud83d\"}\n".repeat(3);
    let comments = b"id,author,created_utc,parent_id,link_id\nc,b,2,t3_p,t3_p\nd,a,3,t1_c,t3_p\n";
    let mut edges = 0;
    for _ in 0..cases(1000) {
        let posts = sandbox.write("posts.txt", mutated(&posts, random));
        let comments = sandbox.write("comments.txt", mutated(comments, random));
        let given = [
            ("submissions", &*posts),
            ("comments", &comments),
            ("on_error", "skip"),
            ("mentions", "gme"),
        ];
        if let Ok(reddit) = Reddit::open(
            options(&given[..random.random_range(2..=4)]),
            &sandbox.monitor,
        ) {
            edges += reddit
                .batches((0..11).collect(), &sandbox.monitor)
                .flatten()
                .map(|batch| batch.num_rows())
                .sum::<usize>();
        }
    }
    assert!(edges > 0);
}

#[test]
fn chat_logs() {
    let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(8));
    let table = "ts,author,text,paid,amount,embedding\n1,a,hello there,no,,\"[1,2]\"\n\
                 2,b,こんにちは 👍🏽,yes,\"2,49 €\",\"[1,2]\"\n";
    let seeds = [
        logs::yt_dlp(),
        logs::downloader_json(),
        logs::DOWNLOADER_CSV.into(),
        table.into(),
    ];
    let mut rows = 0;
    for _ in 0..cases(3000) {
        let content = mutated(seeds.choose(random).unwrap().as_bytes(), random);
        let input = Input::Files(sandbox.write("chat.txt", content));
        let given = &[("on_error", "skip")][..random.random_range(0..=1)];
        if let Ok(graph) = chat::graph(&sandbox, input, given, None) {
            graph
                .columns()
                .iter()
                .for_each(|it| it.to_data().validate_full().unwrap());
            rows += graph.num_rows();
        }
    }
    assert!(rows > cases(3000));
}

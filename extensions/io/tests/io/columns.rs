//! Which column is which, and whether the two endpoints are different kinds of thing.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sandbox::{Sandbox, assert_refused, rows, types};

/// Contacts among 50 people in time order: the time, and two ids from `first_id` on.
fn contacts(start: u64, first_id: u64) -> Vec<[u64; 3]> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(3);
    let mut id = || first_id + random.random_range(0..50);
    Vec::from_iter((0..300).map(|row| [start + row / 3 * 20, id(), id()]))
}

fn edge_list(rows: &[[u64; 3]], order: [usize; 3]) -> String {
    let line = |row: &[u64; 3]| order.map(|column| row[column].to_string()).join("\t") + "\n";
    rows.iter().map(line).collect()
}

#[test]
fn a_time_that_is_not_last_needs_the_names() {
    let sandbox = Sandbox::new();
    for (start, first_id) in [
        (1_240_900_020, 1100),
        (20, 1),
        (140, 1400),
        (28_820, 71_000_000),
    ] {
        let mut contacts = contacts(start, first_id);
        let expected = sandbox.rows("a.txt", edge_list(&contacts, [1, 2, 0]), &[]);
        for (order, columns) in [([0, 1, 2], "ts, src, dst"), ([1, 0, 2], "src, ts, dst")] {
            let file = edge_list(&contacts, order);
            assert_refused(sandbox.import("a.txt", &file, &[]), &[columns]);
            assert_eq!(
                sandbox.rows("a.txt", &file, &[("columns", columns)]),
                expected
            );
        }
        // Edge lists are often in order of their sources.
        contacts.sort_by_key(|row| row[1]);
        assert_eq!(
            sandbox
                .rows("a.txt", edge_list(&contacts, [1, 2, 0]), &[])
                .len(),
            300
        );
        let time_first = sandbox.import("a.txt", edge_list(&contacts, [0, 1, 2]), &[]);
        assert_refused(time_first, &["columns = "]);
    }
}

#[test]
fn names_that_can_be_read_both_ways() {
    let sandbox = Sandbox::new();
    let duration = "from,to,time,date\na,b,35,2021-01-31\n";
    assert_refused(sandbox.import("a.csv", duration, &[]), &["ts = 'date'"]);
    let arcs = sandbox.import("a.csv", "tail,head,ts\na,b,1\n", &[]);
    assert_refused(arcs, &["src = 'tail', dst = 'head'"]);
    assert_eq!(
        sandbox.rows("a.csv", "head,tail,ts\na,b,1\n", &[]),
        ["a|b|1"]
    );
}

#[test]
fn two_kinds_of_thing_make_a_bipartite_graph() {
    let sandbox = Sandbox::new();
    let nodes = |header: &str, given| {
        let graph = sandbox.import("a.csv", format!("{header}\n1,1,5\n2,1,6\n"), given);
        graph.unwrap().node_bound()
    };
    assert_eq!(nodes("user_id,item_id,timestamp", &[]), 3);
    assert_eq!(nodes("userId,movieId,timestamp", &[]), 3);
    assert_eq!(
        nodes(
            "customer,product,ts",
            &[("src", "customer"), ("dst", "product")]
        ),
        3
    );
    assert_eq!(nodes("user,item,ts", &[("bipartite", "false")]), 2);
    assert_eq!(nodes("u,i,ts", &[]), 2);
    assert_eq!(nodes("user,friend,ts", &[("dst", "friend")]), 2);
}

#[test]
fn konect_states_its_columns_and_its_sides() {
    let sandbox = Sandbox::new();
    for (kind, nodes) in [("bip", 3), ("asym", 2), ("sym", 2)] {
        let file = format!("% {kind} weighted\n% 2 2 1\n1 1  4\t5\n2 1 3 6 \n");
        let graph = sandbox.import("out.x", file, &[]).unwrap();
        assert_eq!(rows(&graph), ["1|1|5|4", "2|1|6|3"]);
        assert_eq!(
            (graph.node_bound(), &*types(&graph)),
            (nodes, "weight BIGINT")
        );
    }
    let timeless = sandbox.import("out.x", "% sym positive\n1 2 7\n", &[]);
    assert_refused(timeless, &["no column is named ts", "'weight'"]);
}

#[test]
fn what_a_spreadsheet_has_rounded_is_refused() {
    let sandbox = Sandbox::new();
    let import = |row: &str| {
        let file = format!("src;dst;ts;size\n{row}\n");
        sandbox.import("a.csv", file, &[("time_unit", "ms")])
    };
    assert_refused(import("a;1,23457E+15;5;1"), &["column dst", "rounded"]);
    assert_refused(import("a;b;1.61209E+12;1"), &["column ts", "rounded"]);
    let exact = import("a;b;1.6120854E+12;1.5E+15").unwrap();
    assert_eq!(rows(&exact), ["a|b|1612085400|1500000000000000.0"]);
}

//! The shortlists of `recommend()`, against scoring every node.

use std::sync::Arc;

use libtest_mimic::Trial;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_learning::{Model, RecommendOptions};
use tidegraph_storage::{NodeId, Side};

use crate::conformance::fixture::{Event, START, STEP, TestGraph, TestRng};

/// More than are scored without a shortlist.
const ITEMS: usize = 6000;

pub fn trials() -> Vec<Trial> {
    trials![recommending:
        a_shortlist_holds_the_best_and_ignores_later_edges,
        unseen_and_among_filter_the_exact_ranking,
        a_ranker_learns_what_others_did_next,
        the_shortlist_of_an_item_has_the_users_of_related_items,
    ]
}

/// Users who go through items in a fixed order from a random start, now and then skipping one.
fn sessions(users: u64) -> Vec<Event> {
    let (mut rng, mut events) = (TestRng::new(5), Vec::new());
    for user in 0..users {
        let mut item = rng.below(ITEMS);
        for _ in 0..10 {
            item = (item + 1 + rng.below(4) / 3) % ITEMS;
            events.push((user, item as u64, START + STEP * events.len() as i64));
        }
    }
    events
}

fn trained() -> (Vec<Event>, TestGraph, Arc<Model>) {
    let events = sessions(4000);
    let fixture = TestGraph::build(&[&events], true, 1.0);
    let model = fixture.train("pulse", "negatives = random; sample_budget = 100000");
    (events, fixture, model)
}

fn best(
    fixture: &TestGraph,
    model: &Model,
    (node, at): (NodeId, Timestamp),
    options: &RecommendOptions,
) -> Vec<(u64, f64)> {
    let graph = &fixture.graph;
    let lists = model.recommend_all(graph, &[(node, at)], options, &Monitor::default());
    let named = |(node, score): &(NodeId, f64)| (graph.name(*node).parse().unwrap(), *score);
    lists.unwrap()[0].iter().map(named).collect()
}

fn top(k: usize, exact: bool) -> RecommendOptions {
    RecommendOptions {
        k,
        exact,
        ..RecommendOptions::default()
    }
}

fn a_shortlist_holds_the_best_and_ignores_later_edges() {
    let (events, fixture, model) = trained();
    let (cut, mut found) = (36_005, 0);
    let past = TestGraph::build(&[&events[3000..cut], &events[..3000]], true, 1.0);
    for user in (0..=3600).step_by(400) {
        let ask = |fixture: &TestGraph, options| {
            best(
                fixture,
                &model,
                (fixture.node(user), events[cut].2),
                &options,
            )
        };
        let (short, exact) = (ask(&fixture, top(3, false)), ask(&fixture, top(3, true)));
        found += exact.iter().filter(|it| short.contains(it)).count();
        assert_eq!(ask(&past, top(60, false)), ask(&fixture, top(60, false)));
    }
    assert!(found >= 28, "{found} of 30");
}

fn unseen_and_among_filter_the_exact_ranking() {
    let (events, fixture, model) = trained();
    let (graph, asked) = (&fixture.graph, (fixture.node(3999), fixture.graph.now()));
    let all = best(&fixture, &model, asked, &top(usize::MAX, false));
    assert_eq!(all.len() as u64, graph.receivers().len());
    let is_unseen = |item| !events.iter().any(|edge| (edge.0, edge.1) == (3999, item));
    let filtered = |is_kept: &dyn Fn(u64) -> bool, k| {
        Vec::from_iter(all.iter().filter(|it| is_kept(it.0)).take(k).copied())
    };
    let unseen = |options| RecommendOptions {
        unseen: true,
        ..options
    };
    assert_eq!(
        best(&fixture, &model, asked, &unseen(top(50, true))),
        filtered(&is_unseen, 50)
    );
    let short = best(&fixture, &model, asked, &unseen(top(50, false)));
    assert!(short.len() == 50 && short.iter().all(|it| is_unseen(it.0)));
    // Few are all scored. Of many, the best one is found.
    for (is_among, k) in [
        ((|item| item % 9 == 0) as fn(u64) -> bool, 20),
        (|item| item % 9 != 0, 1),
    ] {
        let ids = (0..ITEMS as u64).filter(|item| is_among(*item));
        let among = ids.filter_map(|item| graph.node(Side::Dst, &item.to_string()));
        let among = Some(among.map(|node| node.0).collect());
        let options = RecommendOptions {
            among,
            ..top(k, false)
        };
        assert_eq!(
            best(&fixture, &model, asked, &options),
            filtered(&is_among, k)
        );
    }
}

/// EdgeBank's scores are equal here, so among all users the most recent would come first.
fn the_shortlist_of_an_item_has_the_users_of_related_items() {
    let mut pairs = vec![(0, 0), (0, 1), (1, 0)];
    pairs.extend((10..8000).map(|user| (user, 2)));
    pairs.extend((0..33_000).map(|index| (2 + index % 2, 2)));
    let timed = |((user, item), index)| (user, item, START + STEP * index);
    let events: Vec<Event> = pairs.into_iter().zip(0_i64..).map(timed).collect();
    let fixture = TestGraph::build(&[&events], true, 1.0);
    let (model, graph) = (fixture.train("edgebank", ""), &fixture.graph);
    let asked = (graph.node(Side::Dst, "1").unwrap(), graph.now());
    let options = RecommendOptions {
        unseen: true,
        ..top(3, false)
    };
    let users = best(&fixture, &model, asked, &options);
    assert_eq!(users, [(3, 0.0), (2, 0.0), (1, 0.0)]);
}

fn a_ranker_learns_what_others_did_next() {
    let (_, fixture, model) = trained();
    let ranking = fixture.evaluate(&model, "negatives = ranking; per_edge = 20");
    let [mrr, floor] = ["mrr", "floor_mrr"].map(|column| ranking.values(column)[0]);
    assert!(mrr > 0.8 && floor < 0.4, "{mrr} and {floor}");
}

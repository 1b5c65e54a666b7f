//! Recognises the filters that a graph's indexes answer exactly.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Side, Snapshot};

pub enum Restriction {
    Time(TimeRange),
    Loops,
    Ends(Ends),
}

/// The edges sent by one of `src`, and those received by one of `dst`. Both lists ascend.
#[derive(Default)]
pub struct Ends {
    pub src: Vec<NodeId>,
    pub dst: Vec<NodeId>,
}

pub fn restriction(filter: &Expr, graph: &Snapshot) -> Option<Restriction> {
    if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter {
        match (column(left), column(right)) {
            (Some("ts"), None) => return time_range(*op, time(right)?).map(Restriction::Time),
            (None, Some("ts")) => {
                return time_range(op.swap()?, time(left)?).map(Restriction::Time);
            }
            // In a bipartite graph, equal ids are still two nodes.
            (Some("src"), Some("dst")) | (Some("dst"), Some("src")) if *op == Operator::Eq => {
                return (!graph.schema().bipartite).then_some(Restriction::Loops);
            }
            _ => {}
        }
    }
    let mut ends = Ends::default();
    collect_ends(filter, graph, &mut ends)?;
    for nodes in [&mut ends.src, &mut ends.dst] {
        nodes.sort_unstable();
        nodes.dedup();
    }
    Some(Restriction::Ends(ends))
}

/// The times for which `ts op bound` holds, if they are one range.
fn time_range(op: Operator, bound: Timestamp) -> Option<TimeRange> {
    Some(match op {
        Operator::Eq => TimeRange::at(bound),
        Operator::Lt => TimeRange::before(bound),
        Operator::LtEq => TimeRange::before(bound.next()),
        Operator::Gt => TimeRange::since(bound.next()),
        Operator::GtEq => TimeRange::since(bound),
        _ => return None,
    })
}

/// Reads `src = 'a' OR dst IN ('b', 'c') OR ...`.
fn collect_ends(filter: &Expr, graph: &Snapshot, ends: &mut Ends) -> Option<()> {
    for alternative in datafusion::logical_expr::utils::split_binary(filter, Operator::Or) {
        let (end, ids) = match alternative {
            Expr::InList(list) if !list.negated => (column(&list.expr)?, list.list.as_slice()),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) => match column(left) {
                Some(end) => (end, std::slice::from_ref(&**right)),
                None => (column(right)?, std::slice::from_ref(&**left)),
            },
            _ => return None,
        };
        let (side, nodes) = match end {
            "src" => (Side::Src, &mut ends.src),
            "dst" => (Side::Dst, &mut ends.dst),
            _ => return None,
        };
        for id in ids {
            let name = match id.as_literal()? {
                ScalarValue::Int64(Some(number)) => number.to_string(),
                text => text.try_as_str()??.to_owned(),
            };
            nodes.extend(graph.node(side, &name));
        }
    }
    Some(())
}

fn column(expr: &Expr) -> Option<&str> {
    expr.try_as_col().map(|column| column.name())
}

fn time(expr: &Expr) -> Option<Timestamp> {
    match expr.as_literal()? {
        ScalarValue::TimestampMicrosecond(micros, _) => micros.map(Timestamp),
        _ => None,
    }
}

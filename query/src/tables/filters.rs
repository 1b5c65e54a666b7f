//! Recognises the filters that a graph's indexes answer exactly.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Side, Snapshot};

#[derive(Clone)]
pub enum PushedFilter {
    Time(TimeRange),
    SelfLoops,
    EndpointFilter(EndpointFilter),
}

/// The edges sent by one of `src`, and those received by one of `dst`. Both lists ascend.
#[derive(Default, Clone)]
pub struct EndpointFilter {
    pub src: Vec<NodeId>,
    pub dst: Vec<NodeId>,
}

pub fn pushed_filter(filter: &Expr, graph: &Snapshot) -> Option<PushedFilter> {
    if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = filter {
        match (column(left), column(right)) {
            (Some("ts"), None) => return time_range(*op, time(right)?).map(PushedFilter::Time),
            (None, Some("ts")) => {
                return time_range(op.swap()?, time(left)?).map(PushedFilter::Time);
            }
            // In a bipartite graph, equal ids are still two nodes.
            (Some("src"), Some("dst")) | (Some("dst"), Some("src")) if *op == Operator::Eq => {
                return (!graph.schema().bipartite).then_some(PushedFilter::SelfLoops);
            }
            _ => {}
        }
    }
    let mut endpoints = EndpointFilter::default();
    collect_endpoints(filter, graph, &mut endpoints)?;
    Some(endpoints.sorted())
}

impl EndpointFilter {
    /// Passes the edges whose `side` has one of `ids`.
    pub fn among<'a>(
        graph: &Snapshot,
        side: Side,
        ids: impl Iterator<Item = &'a str>,
    ) -> PushedFilter {
        let mut endpoints = Self::default();
        (endpoints.nodes(side)).extend(ids.filter_map(|id| graph.node(side, id)));
        endpoints.sorted()
    }

    fn nodes(&mut self, side: Side) -> &mut Vec<NodeId> {
        match side {
            Side::Src => &mut self.src,
            Side::Dst => &mut self.dst,
        }
    }

    fn sorted(mut self) -> PushedFilter {
        for nodes in [&mut self.src, &mut self.dst] {
            nodes.sort_unstable();
            nodes.dedup();
        }
        PushedFilter::EndpointFilter(self)
    }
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
fn collect_endpoints(
    filter: &Expr,
    graph: &Snapshot,
    endpoints: &mut EndpointFilter,
) -> Option<()> {
    for alternative in datafusion::logical_expr::utils::split_binary(filter, Operator::Or) {
        let (endpoint, ids) = match alternative {
            Expr::InList(list) if !list.negated => (column(&list.expr)?, list.list.as_slice()),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq,
                right,
            }) => match column(left) {
                Some(endpoint) => (endpoint, std::slice::from_ref(&**right)),
                None => (column(right)?, std::slice::from_ref(&**left)),
            },
            _ => return None,
        };
        let side = [Side::Src, Side::Dst]
            .into_iter()
            .find(|it| it.name() == endpoint)?;
        for id in ids {
            let name = match id.as_literal()? {
                ScalarValue::Int64(Some(number)) => number.to_string(),
                text => text.try_as_str()??.to_owned(),
            };
            endpoints.nodes(side).extend(graph.node(side, &name));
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

//! The WHERE of SAMPLE, TRAIN, EVALUATE and CROSS VALIDATE, as a range of time.

use sqlparser::ast::{BinaryOperator, DataType, Expr, Spanned, TimezoneInfo};
use tidegraph_core::{TimeRange, Timestamp};

use super::Binder;
use super::arguments::check_constant;
use crate::parse::folded;
use crate::time::{check_not_a_date, time_of};
use crate::{Error, Result};

impl Binder {
    /// The times that `bounds` allows: all of them, if there is no WHERE.
    pub fn range(&self, bounds: Option<&Expr>) -> Result<TimeRange> {
        let mut range = TimeRange::ALL;
        let mut unread = Vec::from_iter(bounds);
        while let Some(condition) = unread.pop() {
            match condition {
                Expr::Nested(inner) => unread.push(inner),
                Expr::BinaryOp {
                    left,
                    op: BinaryOperator::And,
                    right,
                } => unread.extend([&**left, right]),
                _ => range = range.intersect(self.bound(condition)?),
            }
        }
        Ok(range)
    }

    fn bound(&self, condition: &Expr) -> Result<TimeRange> {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq};
        let unsupported = || {
            let message = "this WHERE takes only bounds on ts, such as ts >= '2021-01-01' AND ts < '2021-02-01'; \
                           for other conditions, make a graph with CREATE GRAPH ... AS SELECT";
            Error::invalid(message).at(condition.span().start)
        };
        let (op, bound, ts_is_left) = match condition {
            Expr::Between {
                expr,
                negated: false,
                low,
                high,
            } if is_ts(expr) => {
                return Ok(TimeRange::new(self.time(low)?, self.time(high)?.next()));
            }
            Expr::BinaryOp { left, op, right } if is_ts(left) => (op, right, true),
            Expr::BinaryOp { left, op, right } if is_ts(right) => (op, left, false),
            _ => return Err(unsupported()),
        };
        Ok(match (op, ts_is_left) {
            (Eq, _) => TimeRange::at(self.time(bound)?),
            (Lt, true) | (Gt, false) => TimeRange::before(self.time(bound)?),
            (LtEq, true) | (GtEq, false) => TimeRange::before(self.time(bound)?.next()),
            (Gt, true) | (Lt, false) => TimeRange::since(self.time(bound)?.next()),
            (GtEq, true) | (LtEq, false) => TimeRange::since(self.time(bound)?),
            _ => return Err(unsupported()),
        })
    }

    /// A constant time: a timestamp, a date, ISO 8601 text or seconds since the epoch.
    pub fn time(&self, expr: &Expr) -> Result<Timestamp> {
        // A bound parameter comes in this form, and the optimizer would cost more than its look-up.
        if let Expr::TypedString(typed) = expr
            && typed.data_type == DataType::Timestamp(None, TimezoneInfo::None)
            && let Some(text) = typed.value.clone().into_string()
            && text.contains(':')
            && let Ok(time) = text.parse()
        {
            return Ok(time);
        }
        let mut expr = expr.clone();
        let at = expr.span().start;
        check_constant(&mut expr, || {
            "a time here must be a constant, such as '2021-01-31'".into()
        })?;
        let value = self.constants(vec![expr])?.remove(0);
        let checked = check_not_a_date(&value, || self.context.time_span());
        (checked.and_then(|()| time_of(&value))).map_err(|error| error.at(at))
    }
}

fn is_ts(expr: &Expr) -> bool {
    match expr {
        Expr::Identifier(name) => folded(name) == "ts",
        Expr::CompoundIdentifier(path) => path.last().is_some_and(|name| folded(name) == "ts"),
        _ => false,
    }
}

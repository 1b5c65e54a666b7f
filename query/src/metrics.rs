//! The aggregates auc(label, score) and average_precision(label, score).

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{ScalarValue, exec_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};

pub fn aggregates() -> [Arc<AggregateUDF>; 2] {
    [Metric::Auc, Metric::AveragePrecision].map(|metric| {
        let signature = Signature::any(2, Volatility::Immutable);
        Arc::new(AggregateUDF::new_from_impl(AucOrAveragePrecision {
            metric,
            signature,
        }))
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Metric {
    Auc,
    AveragePrecision,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AucOrAveragePrecision {
    metric: Metric,
    signature: Signature,
}

impl AggregateUDFImpl for AucOrAveragePrecision {
    fn name(&self) -> &str {
        match self.metric {
            Metric::Auc => "auc",
            Metric::AveragePrecision => "average_precision",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let is_number =
            |kind: &DataType| kind.is_numeric() || kind.is_null() || *kind == DataType::Boolean;
        match types.iter().all(is_number) {
            true => Ok(DataType::Float64),
            false => plan_err!("{}(label, score) takes numbers or booleans", self.name()),
        }
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct {
            return plan_err!("{}() does not take DISTINCT", self.name());
        }
        Ok(Box::new(ScoreAccumulator {
            metric: self.metric,
            labels: Vec::new(),
            scores: Vec::new(),
        }))
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let list = |part: &str, item| {
            Field::new_list(
                format!("{}[{part}]", args.name),
                Field::new_list_field(item, true),
                true,
            )
        };
        Ok(vec![
            list("labels", DataType::Boolean).into(),
            list("scores", DataType::Float64).into(),
        ])
    }
}

/// Both metrics need every row, since they depend on ranks.
#[derive(Debug)]
struct ScoreAccumulator {
    metric: Metric,
    labels: Vec<bool>,
    scores: Vec<f64>,
}

impl Accumulator for ScoreAccumulator {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let (labels, scores) = (
            cast(&values[0], &DataType::Float64)?,
            cast(&values[1], &DataType::Float64)?,
        );
        let rows = labels
            .as_primitive::<Float64Type>()
            .iter()
            .zip(scores.as_primitive::<Float64Type>());
        for (label, score) in rows.filter_map(|(label, score)| label.zip(score)) {
            if label != 0.0 && label != 1.0 {
                return exec_err!(
                    "a label is 0, 1, true or false, not {label}; the label comes before the score"
                );
            }
            if score.is_nan() {
                return exec_err!("a score is NaN, which has no rank");
            }
            self.labels.push(label == 1.0);
            self.scores.push(score);
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let (labels, scores) = (states[0].as_list::<i32>(), states[1].as_list::<i32>());
        for (labels, scores) in labels.iter().flatten().zip(scores.iter().flatten()) {
            self.update_batch(&[labels, scores])?;
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let labels: ArrayRef = Arc::new(BooleanArray::from(std::mem::take(&mut self.labels)));
        let scores: ArrayRef = Arc::new(Float64Array::from(std::mem::take(&mut self.scores)));
        Ok([labels, scores]
            .map(|all| SingleRowListArrayBuilder::new(all).build_list_scalar())
            .into())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::Float64(match self.metric {
            Metric::Auc => tidegraph_learning::auc(&self.labels, &self.scores),
            Metric::AveragePrecision => {
                tidegraph_learning::average_precision(&self.labels, &self.scores)
            }
        }))
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.labels.capacity() + self.scores.capacity() * size_of::<f64>()
    }
}

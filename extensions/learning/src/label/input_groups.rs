//! A label network's inputs as people know them: a category or a vector is one, whatever its width.

use arrow::array::RecordBatch;
use tidegraph_storage::Snapshot;

use super::activity::read_activity;
use super::inputs::LabelConfig;
use crate::error::Result;
use crate::link::Link;

/// The numbers of [`LabelConfig::read`] that stand for one thing.
pub struct InputGroup {
    pub name: String,
    pub places: Vec<usize>,
    /// What it is for each sample.
    pub values: Vec<InputValue>,
}

/// An input as it was before it was scaled.
#[derive(Clone)]
pub enum InputValue {
    /// Also that of a vector.
    Missing,
    Number(f32),
    Category(String),
}

impl InputValue {
    fn of(number: f32) -> Self {
        match number.is_finite() {
            true => Self::Number(number),
            false => Self::Missing,
        }
    }
}

impl super::summary::Input {
    /// What this number in a row of the summary stands for.
    pub fn value(&self, number: f32) -> InputValue {
        match (InputValue::of(number), &self.categories) {
            (InputValue::Number(code), Some(all)) => {
                InputValue::Category(all.name(code as usize).to_owned())
            }
            (value, _) => value,
        }
    }
}

impl LabelConfig {
    /// The inputs of `samples` by name. `rows` holds the columns of edges that are not stored.
    pub(crate) fn input_groups(
        &self,
        graph: &Snapshot,
        (samples, rows): (&[Link], Option<&RecordBatch>),
    ) -> Result<Vec<InputGroup>> {
        let (inputs, task) = (&self.inputs, &self.task);
        let (mut groups, mut end) = (Vec::<InputGroup>::new(), 0);
        let mut add = |name: &str, width: usize, value: &dyn Fn(usize) -> InputValue| {
            let known = groups.iter().position(|group| group.name == name);
            let index = known.unwrap_or(groups.len());
            groups.extend(known.is_none().then(|| InputGroup {
                name: name.to_owned(),
                places: Vec::new(),
                values: Vec::new(),
            }));
            groups[index].places.extend(end..end + width);
            groups[index].values = (0..samples.len()).map(value).collect();
            end += width;
        };
        if task.is_of_edges() {
            let (features, width) = (inputs.features.unscaled(), inputs.features.width());
            let (values, mut place) = (features.of_samples(graph, (samples, rows))?, 0);
            for (name, own) in features.widths() {
                add(name, own, &|sample| match own {
                    1 => InputValue::of(values[sample * width + place]),
                    _ => InputValue::Missing,
                });
                place += own;
            }
            let activity = Vec::from_iter(inputs.activity.iter().map(|it| it.0));
            let values = read_activity(&activity, task, graph, (samples, rows))?;
            for (index, input) in activity.iter().enumerate() {
                add(input.words(), 1, &|sample| {
                    let value = values[sample * activity.len() + index];
                    InputValue::of(value.map_or(f32::NAN, |it| input.unscaled(it) as f32))
                });
            }
        }
        if let Some(summary) = &inputs.summary {
            let (all, (positions, width)) = (summary.inputs(task), self.layout(summary)?);
            let values =
                (summary.map((task, graph), (samples, rows), |it| Ok(it.to_vec()))?).concat();
            for (input, position) in positions.iter().map(|it| (&all[*it], *it)) {
                match input
                    .name
                    .rsplit_once('[')
                    .filter(|_| input.vector_width > 1)
                {
                    Some((vector, _)) => add(vector, 1, &|_| InputValue::Missing),
                    None => add(&input.name, 1, &|sample| {
                        input.value(values[sample * width + position])
                    }),
                }
            }
        }
        Ok(groups)
    }
}

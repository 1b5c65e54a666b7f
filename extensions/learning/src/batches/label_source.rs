//! The samples of a node label, as a source of links.

use foldhash::HashMap;
use serde::Deserialize;
use tidegraph_core::{Options, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::{BatchRange, Snapshot};

use super::arrays::{NONE, SampleArrays};
use super::link_source::{LinkBatch, LinkSource};
use crate::error::{Error, Result};
use crate::label::{Activity, LabelOptions, LabelTask, LabelledSamples, NoCatalog, read_activity};
use crate::split::Part;

#[derive(Deserialize)]
#[serde(default)]
struct BatchOptions {
    /// The samples in a batch, which is extended to the end of its last timestamp.
    batch_size: usize,
    /// Decides which negatives `undersample` keeps.
    seed: u64,
}

impl Default for BatchOptions {
    fn default() -> Self {
        Self {
            batch_size: 1000,
            seed: 0,
        }
    }
}

/// The samples that `EVALUATE` scores for a label model. Each is a link from its node to its partner.
pub struct LabelLinks {
    pub(crate) graph: Snapshot,
    pub(crate) range: TimeRange,
    pub(crate) task: LabelTask,
    pub(crate) labelled: LabelledSamples,
    pub(crate) seed: u64,
    activity: Vec<Activity>,
    batches: Vec<BatchRange>,
}

impl LabelLinks {
    /// Takes all of `given`: the options that define a label, `batch_size` and `seed`. It refuses
    /// `features` that give the label away.
    pub fn new(
        graph: &Snapshot,
        range: TimeRange,
        features: &[String],
        mut given: Options,
    ) -> Result<Self> {
        if !given.contains("label") {
            return Err(Error::option("label", "name the column to predict"));
        }
        if given.contains("cost_sensitive") {
            let reason = "applies only to TRAIN; weight the positives in your own loss";
            return Err(Error::option("cost_sensitive", reason));
        }
        given.set_default("undersample", 0);
        given.set_default("per_row", given.contains("horizon"));
        let options = LabelOptions::take(&mut given, None)?.unwrap_or_default();
        let BatchOptions { batch_size, seed } = given.take()?;
        given.finish()?;
        if options.forecast_horizon().is_some() {
            return Err(Error::option("per_row", "a batch always holds rows"));
        }
        if batch_size == 0 {
            return Err(Error::option("batch_size", "must be at least 1"));
        }
        check_range(graph, range)?;
        let task = LabelTask::new(
            (&options, None),
            graph,
            range,
            (&NoCatalog, Default::default()),
        )?;
        task.check_features(features)?;
        let all = task.labelled(graph, range, Part::Test)?;
        let kept = all.undersample_mask(all.kept_negatives(options.undersample), seed);
        let labelled = all.filtered(|index| kept[index]);
        let (samples, batches) = (&labelled.samples, labelled.batches(batch_size));
        let batches = batches.into_iter().zip(0..).map(|(at, number)| BatchRange {
            number,
            range: TimeRange::new(samples[at.start].ts, samples[at.end - 1].ts.next()),
            offset: at.start as u64,
            len: at.len() as u64,
        });
        Ok(Self {
            graph: graph.clone(),
            batches: batches.collect(),
            activity: match options.activity {
                true => Activity::all(&task, graph),
                false => Vec::new(),
            },
            range,
            task,
            labelled,
            seed,
        })
    }

    /// The name of each column of [`SampleArrays::activity`].
    pub fn activity_names(&self) -> Vec<&'static str> {
        self.activity.iter().map(|input| input.name()).collect()
    }

    fn indices(&self, batch: usize) -> std::ops::Range<usize> {
        let BatchRange { offset, len, .. } = self.batches[batch];
        offset as usize..(offset + len) as usize
    }
}

impl LinkSource for LabelLinks {
    fn kinds(&self) -> Vec<(String, bool)> {
        vec![("negative".into(), false), ("positive".into(), true)]
    }

    fn batches(&self) -> &[BatchRange] {
        &self.batches
    }

    fn links(&self, batch: usize) -> LinkBatch {
        let (
            LabelledSamples {
                samples, labels, ..
            },
            at,
        ) = (&self.labelled, self.indices(batch));
        LinkBatch {
            links: samples[at.clone()].to_vec(),
            kind: labels[at.clone()].iter().map(|it| *it as u8).collect(),
            anchor: at.map(|index| index as u64).collect(),
            shares_negatives: false,
        }
    }

    fn sample_arrays(&self, batch: usize, neighbors: usize) -> Result<Option<SampleArrays>> {
        let (graph, task) = (&self.graph, &self.task);
        let links = &self.labelled.samples[self.indices(batch)];
        let activity = read_activity(&self.activity, task, graph, (links, None))?;
        let mut arrays = SampleArrays {
            activity: Vec::from_iter(activity.iter().map(|it| it.unwrap_or(0.0) as f32)),
            in_nodes: vec![NONE; links.len() * neighbors],
            in_weights: vec![0.0; links.len() * neighbors],
        };
        if !task.is_chat {
            return Ok(Some(arrays));
        }
        let rows = links.iter().map(|link| link.sample_row().edge);
        let starts = HashMap::from_iter(rows.zip((0..).map(|index| index * neighbors)));
        for sample in task.samples(graph, self.batches[batch].range)? {
            let Some(&start) = starts.get(&sample.link.sample_row().edge) else {
                continue;
            };
            for (slot, (node, weight)) in (start..start + neighbors).zip(sample.neighbors) {
                (arrays.in_nodes[slot], arrays.in_weights[slot]) = (node.0.into(), weight);
            }
        }
        Ok(Some(arrays))
    }
}

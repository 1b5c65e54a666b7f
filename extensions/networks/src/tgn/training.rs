//! An epoch of TGN: a step for each state of the memory.
//!
//! An example is learned with the memory that a score at its own time would see. One that is dated
//! after its batch waits for that memory, or else a stale one would give it away.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::sync::Arc;

use foldhash::HashMap;
use tch::{Device, Kind, Tensor};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_learning::architecture::EpochBatches;
use tidegraph_learning::inputs::FeatureTable;
use tidegraph_learning::{Example, Result, Target};
use tidegraph_storage::Snapshot;

use super::memory::{Memories, MemoryIndex, MemoryUpdate};
use super::{MicroBatch, Tgn};
use crate::head::SampleInputs;
use crate::micro_batches;
use crate::nn::{ForwardPass, HostArray, Workers};
use crate::train_state::Step;

pub struct EpochSteps<'a> {
    model: &'a Tgn,
    graph: &'a Snapshot,
    device: Device,
    batches: Peekable<EpochBatches<'a>>,
    blocks: Peekable<Box<dyn Iterator<Item = TimeRange> + Send + 'a>>,
    /// By the time at which their history stops.
    waiting: BTreeMap<Timestamp, Vec<Example>>,
    slots: MemoryIndex,
    memories: Arc<Memories>,
}

/// The input of one step.
struct StepInput {
    /// The blocks since the step before. They are applied in this one, or the GRU would get no
    /// gradient. Only the last passes one on.
    updates: Vec<MemoryUpdate>,
    labelled: Vec<LabelledMicroBatch>,
    features: FeatureTable,
}

struct LabelledMicroBatch {
    micro_batch: MicroBatch,
    inputs: SampleInputs,
    targets: Vec<Target>,
    /// The places among the piece's slots of those that the last update wrote.
    updated: Vec<i64>,
    /// The message that wrote each of those.
    messages: Vec<i64>,
}

impl<'a> EpochSteps<'a> {
    pub fn new(
        model: &'a Tgn,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Self {
        let start = model.fitted.origin.start;
        let blocks: Box<dyn Iterator<Item = _> + Send> = Box::new(model.blocks(graph, start));
        Self {
            model,
            graph,
            device,
            batches: batches.peekable(),
            blocks: blocks.peekable(),
            waiting: BTreeMap::new(),
            slots: MemoryIndex::new(start),
            memories: Arc::default(),
        }
    }

    /// Removes examples that see the memory as it stands: all of them, unless it has stopped
    /// changing, when a batch at a time will do.
    fn take_due(&mut self) -> Vec<Example> {
        let cutoff = |ts| self.model.context.cutoff(self.graph, ts);
        let change = self.blocks.peek().map(|block| block.end);
        let end = change.unwrap_or(Timestamp::MAX);
        while let Some(batch) = self.batches.next_if(|batch| cutoff(batch.since) < end) {
            for example in batch.examples {
                let waiting = self.waiting.entry(cutoff(example.link.ts));
                waiting.or_default().push(example);
            }
            if change.is_none() {
                break;
            }
        }
        let later = change.map(|end| self.waiting.split_off(&end));
        let due = std::mem::replace(&mut self.waiting, later.unwrap_or_default());
        due.into_values().flatten().collect()
    }

    fn assemble(&self, updates: Vec<MemoryUpdate>, examples: Vec<Example>) -> Result<StepInput> {
        let model = self.model;
        let last = updates.last().map_or(&[][..], |update| &update.messages);
        let written: HashMap<i64, i64> = last.iter().map(|message| message.own).zip(0..).collect();
        let cut = micro_batches::split_examples(
            examples,
            model.micro_batch_size(self.device),
            self.device,
        );
        let labelled = cut.into_iter().map(|(links, targets)| {
            let inputs = model.heads.read(self.graph, links.iter().copied())?;
            let micro_batch = model.assemble(self.graph, links.into_iter(), &self.slots)?;
            let slots = (0_i64..).zip(&micro_batch.slots);
            let updated = slots.filter_map(|(index, slot)| Some((index, *written.get(slot)?)));
            let (updated, messages) = updated.unzip();
            Ok(LabelledMicroBatch {
                micro_batch,
                inputs,
                targets,
                updated,
                messages,
            })
        });
        let labelled = labelled.collect::<Result<Vec<_>>>()?;
        let messages = updates.iter().flat_map(|update| &update.messages);
        let histories = labelled.iter().flat_map(|one| one.micro_batch.edges());
        let edges = messages.map(|message| message.edge).chain(histories);
        Ok(StepInput {
            features: model.fitted.features.read(self.graph, edges)?,
            updates,
            labelled,
        })
    }
}

impl<'a> Iterator for EpochSteps<'a> {
    type Item = Result<Step<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut updates = Vec::new();
        let examples = loop {
            let due = self.take_due();
            if !due.is_empty() {
                break due;
            }
            if self.waiting.is_empty() && self.batches.peek().is_none() {
                return None;
            }
            updates.extend(
                self.blocks
                    .next()
                    .map(|block| self.slots.advance(self.graph, block)),
            );
        };
        let (model, memories) = (self.model, self.memories.clone());
        Some(self.assemble(updates, examples).map(|work| {
            Box::new(move |workers: &mut Workers| model.step(workers, &memories, &work)) as Step
        }))
    }
}

impl Tgn {
    /// The pieces read the new memories as plain numbers. Their gradients are summed, and then go
    /// through the GRU once.
    fn step(&self, workers: &mut Workers, memories: &Memories, work: &StepInput) {
        let mut updated = Vec::new();
        for update in &work.updates {
            updated = self.update_memory(workers, memories, update, &work.features);
        }
        let gradients = workers.map(&work.labelled, |pass, one| {
            self.bce_backward(pass, one, memories, &work.features)
        });
        if updated.is_empty() {
            return;
        }
        let rows = Vec::from_iter(updated.iter().map(|micro_batch| micro_batch.size()[0]));
        let shape = [rows.iter().sum(), self.options.dim as i64];
        let mut sum = Tensor::zeros(shape, (Kind::Float, workers.device()));
        for (messages, gradient) in gradients.into_iter().flatten() {
            let _ = sum.index_add_(0, &messages, &gradient);
        }
        let micro_batches = updated.into_iter().zip(sum.split_with_sizes(rows, 0));
        workers.map(micro_batches, |pass, (new, gradient)| {
            pass.backward(&new, &gradient)
        });
    }

    /// Returns the messages whose memories the lesson read, and the gradient of each.
    fn bce_backward(
        &self,
        pass: &ForwardPass,
        one: &LabelledMicroBatch,
        memories: &Memories,
        features: &FeatureTable,
    ) -> Option<(Tensor, Tensor)> {
        let read = memories.read(pass, &one.micro_batch.slots, self.options.dim);
        let read = read.set_requires_grad(!one.updated.is_empty());
        let pairs = self.forward(pass, &one.micro_batch, &read, features);
        (self.heads).bce_backward(pass, &pairs, &one.inputs, &one.targets);
        read.requires_grad().then(|| {
            let [updated, messages] = pass.upload([
                HostArray::vector(&one.updated),
                HostArray::vector(&one.messages),
            ]);
            (messages, read.grad().index_select(0, &updated))
        })
    }
}

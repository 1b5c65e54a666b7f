//! From the embeddings of a link's two ends, and for a label the sample's own inputs, to its outputs.

use std::sync::Arc;

use tch::{Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::{Architecture, GivenInputs, ModelContext, Output};
use tidegraph_learning::inputs::Histories;
use tidegraph_learning::label::LabelConfig;
use tidegraph_learning::nn::{Linear, ParamSpec, Weights};
use tidegraph_learning::{Link, Objective, Result, Target};
use tidegraph_storage::Snapshot;

use crate::nn::{DeviceWeights, ForwardPass, HostArray, Module, Workers, download, gather};

/// The main head, and the second if the model has one. Both read pairs: a row `[z_u, z_v]` a link.
pub struct LinkHeads {
    main: HeadMlp,
    ranking: Option<HeadMlp>,
    /// For a label model with inputs of its own: them, and their way into the hidden layer.
    sample_inputs: Option<(Arc<LabelConfig>, Linear)>,
    dropout: f64,
    objective: Objective,
}

/// What the heads read of some links beside their pairs. For a link model that is nothing.
pub struct SampleInputs(Vec<f32>);

struct HeadMlp {
    hidden: Linear,
    out: Linear,
}

impl LinkHeads {
    pub fn new(params: &mut ParamSpec, dim: usize, dropout: f64, context: &ModelContext) -> Self {
        let mut mlp = |name: &str| HeadMlp {
            hidden: Linear::new(params, &format!("{name}.hidden"), 2 * dim, dim),
            out: Linear::new(params, &format!("{name}.out"), dim, context.outputs()),
        };
        let main = mlp(context.label.as_ref().map_or("link", |_| "label"));
        let ranking = context.has_ranking_head.then(|| mlp("second"));
        let label = context.label.clone();
        let sample_inputs = label.filter(|it| it.width() > 0).map(|label| {
            let (width, fan_in) = (label.width(), label.fan_in());
            let layer = Linear::with_fan_in(params, "label.input", width, dim, fan_in);
            (label, layer)
        });
        Self {
            main,
            ranking,
            sample_inputs,
            dropout,
            objective: context.objective(),
        }
    }

    /// Reads what the heads need of `links`.
    pub fn read(
        &self,
        graph: &Snapshot,
        links: impl Iterator<Item = Link>,
    ) -> Result<SampleInputs> {
        Ok(SampleInputs(match &self.sample_inputs {
            Some((label, _)) => label.read(graph, &Vec::from_iter(links))?,
            None => Vec::new(),
        }))
    }

    /// A row of `output` for each link.
    pub fn predict(
        &self,
        pass: &ForwardPass,
        pairs: &Tensor,
        inputs: &SampleInputs,
        output: Output,
    ) -> Tensor {
        let mlp = match (output, &self.ranking) {
            (Output::NodeEmbedding, _) => return pairs.narrow(1, 0, pairs.size()[1] / 2),
            (Output::PairEmbedding, _) => return pairs.shallow_clone(),
            (Output::RankScore, Some(ranking)) => ranking,
            _ => &self.main,
        };
        let mut hidden = mlp.hidden.forward(pass, pairs);
        if let Some((label, layer)) = &self.sample_inputs {
            let shape = [pairs.size()[0] as usize, label.width()];
            let [inputs] = pass.upload([HostArray::shaped(&inputs.0, &shape)]);
            hidden = layer.forward(pass, &inputs) + hidden;
        }
        let hidden = (pass.dropout(hidden.relu(), self.dropout)).to_kind(Kind::Float);
        match output {
            Output::SampleEmbedding => hidden,
            _ => hidden.linear(pass.get(mlp.out.weight), Some(pass.get(mlp.out.bias))),
        }
    }

    /// [`Architecture::predict_given`] for `network`, whose heads these are.
    pub fn predict_given(
        &self,
        (network, context): (&dyn Architecture, &ModelContext),
        weights: &Weights,
        (graph, given): (&Snapshot, &GivenInputs),
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let pairs =
            network.predict(weights, graph, &given.links, Output::PairEmbedding, monitor)?;
        let indices = Vec::from_iter(given.link_indices.iter().map(|link| *link as i64));
        let shape = [given.links.len(), pairs.len() / given.links.len()];
        let outputs = Workers::infer(DeviceWeights::of(weights, context.compute), |workers| {
            workers.map([SampleInputs(given.inputs.clone())], |pass, inputs| {
                let [pairs, indices] = pass.upload([
                    HostArray::shaped(&pairs, &shape),
                    HostArray::vector(&indices),
                ]);
                download(&self.predict(pass, &gather(&pairs, &indices), &inputs, Output::Score))
            })
        });
        Ok(outputs.concat())
    }

    /// Adds the gradient of the links' loss. The second head sends none into the encoder, which
    /// therefore trains as published.
    pub fn bce_backward(
        &self,
        pass: &ForwardPass,
        pairs: &Tensor,
        inputs: &SampleInputs,
        targets: &[Target],
    ) {
        let mut logits = vec![self.predict(pass, pairs, inputs, Output::Score)];
        if self.ranking.is_some() {
            logits.push(self.predict(pass, &pairs.detach(), inputs, Output::RankScore));
        }
        pass.loss_backward(self.objective, &Tensor::cat(&logits, 1), targets);
    }
}

/// The pairs whose senders and receivers are, in turn, the rows `endpoints` of `embeddings`.
pub fn endpoint_pairs(embeddings: &Tensor, endpoints: &Tensor) -> Tensor {
    let width = 2 * embeddings.size()[1];
    gather(embeddings, endpoints).view([-1, width])
}

/// Adds the histories of the sender and then the receiver of each link, and gives their indices.
pub fn add_endpoints(
    histories: &mut Histories,
    graph: &Snapshot,
    context: &ModelContext,
    links: impl Iterator<Item = Link>,
) -> Vec<i64> {
    let at_cutoff =
        |link: Link| [link.src, link.dst].map(|it| (it, context.cutoff(graph, link.ts)));
    let ends = links.flat_map(at_cutoff);
    match context.attributes {
        // Attributes tell nodes without edges apart.
        Some(_) => Vec::from_iter(ends.map(|(node, ts)| histories.add(node, ts) as i64)),
        None => histories.add_sharing_empty(ends),
    }
}

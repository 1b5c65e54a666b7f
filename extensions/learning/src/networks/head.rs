//! From the embeddings of a link's two ends, and for a label the sample's own inputs, to a logit.

use std::sync::Arc;

use tch::{Kind, Tensor};
use tidegraph_storage::Snapshot;

use crate::Result;
use crate::label::LabelConfig;
use crate::link_model::{Head, Link, Setup};
use crate::nn::{Host, Layout, Linear, Pass, Target, gather};

/// The main head, and the second if the model has one. Both read pairs: a row `[z_u, z_v]` a link.
pub struct LinkHeads {
    main: Mlp,
    second: Option<Mlp>,
    /// For a label model with inputs of its own: them, and their way into the hidden layer.
    own: Option<(Arc<LabelConfig>, Linear)>,
    dropout: f64,
}

/// What the heads read of some links beside their pairs. For a link model that is nothing.
pub struct OwnInputs(Vec<f32>);

struct Mlp {
    hidden: Linear,
    out: Linear,
}

impl LinkHeads {
    pub fn new(layout: &mut Layout, dim: usize, dropout: f64, setup: &Setup) -> Self {
        let mut mlp = |name: &str| Mlp {
            hidden: Linear::new(layout, &format!("{name}.hidden"), 2 * dim, dim),
            out: Linear::new(layout, &format!("{name}.out"), dim, 1),
        };
        let main = mlp(setup.label.as_ref().map_or("link", |_| "label"));
        let second = setup.second_head.then(|| mlp("second"));
        let label = setup.label.clone();
        let own = label.filter(|it| it.inputs.width() > 0).map(|label| {
            let (width, fan_in) = (label.inputs.width(), label.inputs.fan_in());
            let layer = Linear::with_fan_in(layout, "label.input", width, dim, fan_in);
            (label, layer)
        });
        Self {
            main,
            second,
            own,
            dropout,
        }
    }

    /// Reads what the heads need of `links`.
    pub fn read(&self, graph: &Snapshot, links: impl Iterator<Item = Link>) -> Result<OwnInputs> {
        Ok(OwnInputs(match &self.own {
            Some((label, _)) => label.read(graph, &Vec::from_iter(links))?,
            None => Vec::new(),
        }))
    }

    /// A row of `head` for each link.
    pub fn outputs(&self, pass: &Pass, pairs: &Tensor, inputs: &OwnInputs, head: Head) -> Tensor {
        let mlp = match (head, &self.second) {
            (Head::Sender, _) => return pairs.narrow(1, 0, pairs.size()[1] / 2),
            (Head::Second, Some(second)) => second,
            _ => &self.main,
        };
        let mut hidden = mlp.hidden.forward(pass, pairs);
        if let Some((label, layer)) = &self.own {
            let shape = [pairs.size()[0] as usize, label.inputs.width()];
            let [inputs] = pass.upload([Host::shaped(&inputs.0, &shape)]);
            hidden = layer.forward(pass, &inputs) + hidden;
        }
        let hidden = (pass.dropout(hidden.relu(), self.dropout)).to_kind(Kind::Float);
        match head {
            Head::Embedding => hidden,
            _ => hidden.linear(pass.get(mlp.out.weight), Some(pass.get(mlp.out.bias))),
        }
    }

    /// Adds the gradient of the links' loss. The second head sends none into the encoder, which
    /// therefore trains as published.
    pub fn learn(&self, pass: &Pass, pairs: &Tensor, inputs: &OwnInputs, targets: &[Target]) {
        let mut logits = vec![self.outputs(pass, pairs, inputs, Head::Main)];
        if self.second.is_some() {
            logits.push(self.outputs(pass, &pairs.detach(), inputs, Head::Second));
        }
        pass.learn(&Tensor::cat(&logits, 1), targets);
    }
}

/// The pairs whose senders and receivers are, in turn, the rows `ends` of `embeddings`.
pub fn pair_up(embeddings: &Tensor, ends: &Tensor) -> Tensor {
    let width = 2 * embeddings.size()[1];
    gather(embeddings, ends).view([-1, width])
}

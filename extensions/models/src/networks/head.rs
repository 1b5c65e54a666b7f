//! From the embeddings of a link's two ends to its logit.

use tch::{Kind, Tensor};

use crate::link_model::{Head, Setup};
use crate::nn::{Layout, Linear, Pass, Target};

/// The main head, and the second if the model has one. Both read pairs: a row `[z_u, z_v]` a link.
pub struct LinkHeads {
    main: Mlp,
    second: Option<Mlp>,
    dropout: f64,
}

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
        Self {
            main: mlp("link"),
            second: setup.second_head.then(|| mlp("second")),
            dropout,
        }
    }

    /// A column of logits.
    pub fn logits(&self, pass: &Pass, pairs: &Tensor, head: Head) -> Tensor {
        let mlp = match (head, &self.second) {
            (Head::Second, Some(second)) => second,
            _ => &self.main,
        };
        let hidden = pass.dropout(mlp.hidden.forward(pass, pairs).relu(), self.dropout);
        let (weight, bias) = (pass.get(mlp.out.weight), pass.get(mlp.out.bias));
        hidden.to_kind(Kind::Float).linear(weight, Some(bias))
    }

    /// Adds the gradient of the links' loss. The second head sends none into the encoder, which
    /// therefore trains as published.
    pub fn learn(&self, pass: &Pass, pairs: &Tensor, targets: &[Target]) {
        let mut logits = vec![self.logits(pass, pairs, Head::Main)];
        if self.second.is_some() {
            logits.push(self.logits(pass, &pairs.detach(), Head::Second));
        }
        pass.learn(&Tensor::cat(&logits, 1), targets);
    }
}

/// The pairs whose senders and receivers are, in turn, the rows `ends` of `embeddings`.
pub fn pair_up(embeddings: &Tensor, ends: &Tensor) -> Tensor {
    let width = 2 * embeddings.size()[1];
    embeddings.index_select(0, ends).view([-1, width])
}

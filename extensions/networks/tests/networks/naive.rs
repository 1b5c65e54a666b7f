//! The networks as their papers write them: one link at a time, in f64, from a list of edges, with
//! none of the savings.

use std::collections::HashMap;

use safetensors::SafeTensors;
use tch::{Device, Kind, Tensor};
use tidegraph_core::Timestamp;

use super::attributes;
use super::variants::{IdLink, Row, TestNetwork};

type Memory = HashMap<u32, (Tensor, Timestamp)>;

struct Naive<'a> {
    network: &'a TestNetwork,
    weights: HashMap<String, Tensor>,
    /// In time order, each with its standardised features.
    edges: Vec<(Row, Tensor)>,
}

/// The logits of `network` on the graph `rows`, given the rows that it was fitted on.
pub fn logits(
    network: &TestNetwork,
    fitted_on: &[Row],
    rows: &[Row],
    id_links: &[IdLink],
) -> Vec<f64> {
    let naive = Naive::new(network, fitted_on, rows);
    let first = |rows: &[Row], from| rows.iter().map(|row| row.ts).filter(|ts| *ts >= from).min();
    let is_same_graph = rows.starts_with(fitted_on);
    let trained_from = first(fitted_on, network.context.train.start).filter(|_| is_same_graph);
    let logit = |&(src, dst, ts): &IdLink| {
        let start = trained_from
            .filter(|start| *start <= ts)
            .or(first(rows, Timestamp::MIN));
        naive.logit(
            src,
            dst,
            ts - network.context.lead.unwrap_or_default(),
            start.unwrap(),
        )
    };
    id_links.iter().map(logit).collect()
}

/// The logits of pairs of `embeddings`, each `width` wide.
pub fn head(network: &TestNetwork, embeddings: &[f32], width: usize) -> Vec<f64> {
    let pairs = Tensor::from_slice(embeddings).to_kind(Kind::Double);
    let logits = Naive::new(network, &[], &[]).mlp("link", &pairs.view([-1, 2 * width as i64]));
    logits.view([-1]).try_into().unwrap()
}

fn zeros(width: i64) -> Tensor {
    Tensor::zeros([width], (Kind::Double, Device::Cpu))
}

fn is_end(row: &Row, node: u32) -> Option<[bool; 2]> {
    Some([row.src == node, row.dst == node])
}

fn other_end(row: &Row, node: u32) -> u32 {
    if row.src == node { row.dst } else { row.src }
}

impl<'a> Naive<'a> {
    fn new(network: &'a TestNetwork, fitted_on: &[Row], rows: &[Row]) -> Self {
        let file = network.weights.to_safetensors().unwrap();
        let tensors = SafeTensors::deserialize(&file).unwrap().tensors();
        let weights = tensors.into_iter().map(|(name, view)| {
            let shape = Vec::from_iter(view.shape().iter().map(|size| *size as i64));
            let values = Tensor::from_data_size(view.data(), &shape, Kind::Float);
            (name, values.to_kind(Kind::Double))
        });
        let standard = |row: &Row, column: usize| {
            let training = fitted_on
                .iter()
                .filter(|row| network.context.train.contains(row.ts));
            let values = Vec::from_iter(training.filter_map(|row| row.features[column]));
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            (row.features[column].unwrap_or(mean) - mean) / (squares / values.len() as f64).sqrt()
        };
        let width = network.variant.options["features"]
            .as_array()
            .map_or(0, Vec::len);
        let mut edges = Vec::from_iter(rows.iter().map(|row| {
            let features = Vec::from_iter((0..width).map(|column| standard(row, column)));
            (*row, Tensor::from_slice(&features))
        }));
        edges.sort_by_key(|(row, _)| row.ts);
        let weights = weights.collect();
        Self {
            network,
            weights,
            edges,
        }
    }

    fn option(&self, name: &str) -> i64 {
        self.network.variant.options[name].as_i64().unwrap()
    }

    fn linear(&self, name: &str, x: &Tensor) -> Tensor {
        let product = x.matmul(&self.weights[&format!("{name}.weight")].tr());
        match self.weights.get(&format!("{name}.bias")) {
            Some(bias) => product + bias,
            None => product,
        }
    }

    fn norm(&self, name: &str, x: &Tensor) -> Tensor {
        let centred = x - x.mean_dim(-1, true, None);
        let deviation = (centred.square().mean_dim(-1, true, None) + 1e-5).sqrt();
        let [weight, bias] =
            ["weight", "bias"].map(|part| &self.weights[&format!("{name}.{part}")]);
        centred / deviation * weight + bias
    }

    /// `NAME_down(gelu(NAME_up(NAME_norm(x))))`.
    fn branch(&self, name: &str, x: &Tensor) -> Tensor {
        let hidden = self.linear(
            &format!("{name}_up"),
            &self.norm(&format!("{name}_norm"), x),
        );
        self.linear(&format!("{name}_down"), &hidden.gelu("none"))
    }

    /// `NAME.out(relu(NAME.hidden(x)))`.
    fn mlp(&self, name: &str, x: &Tensor) -> Tensor {
        let hidden = self.linear(&format!("{name}.hidden"), x).relu();
        self.linear(&format!("{name}.out"), &hidden)
    }

    fn attention(&self, q: &Tensor, k: &Tensor, v: &Tensor) -> Tensor {
        let [q, k, v] = [q, k, v].map(|all| all.chunk(self.option("heads"), 1));
        let heads = Vec::from_iter((0..q.len()).map(|head| {
            let scores = q[head].matmul(&k[head].tr()) / (q[head].size()[1] as f64).sqrt();
            scores.softmax(1, None).matmul(&v[head])
        }));
        Tensor::cat(&heads, 1)
    }

    /// `is_end` says whether the node is the edge's sender, and whether it is its receiver.
    fn time_encoding(&self, from: Timestamp, to: Timestamp, is_end: Option<[bool; 2]>) -> Tensor {
        let seconds = (to.0 - from.0) as f64 / 1e6;
        let (name, x) = match self.network.variant.options["time_scale"].as_str() {
            Some("log") => ("log_time", seconds.ln_1p()),
            _ => ("time", seconds),
        };
        let weight = |part| &self.weights[&format!("{name}.{part}")];
        let angle = weight("frequency") * x + weight("phase");
        let roles = [[true, false], [false, true], [true, true]];
        let role = roles.iter().position(|role| Some(*role) == is_end);
        match self.weights.get("time.role_phase").zip(role) {
            Some((phases, role)) => (angle + phases.get(role as i64) * 3.0).cos(),
            None => angle.cos(),
        }
    }

    fn no_features(&self) -> Tensor {
        self.edges[0].1.zeros_like()
    }

    /// There are none if the model reads none.
    fn attributes(&self, node: u32, ts: Timestamp) -> Option<Tensor> {
        let context = &self.network.context;
        let values = attributes::naive(node, ts, context.train.end);
        (context.attributes.as_ref()).map(|_| Tensor::from_slice(&values))
    }

    fn history(&self, node: u32, ts: Timestamp) -> Vec<&(Row, Tensor)> {
        let is_own = |row: &Row| row.ts < ts && (row.src == node || row.dst == node);
        let mut all = Vec::from_iter(self.edges.iter().filter(|(row, _)| is_own(row)));
        all.split_off(all.len().saturating_sub(self.option("neighbors") as usize))
    }

    fn logit(&self, src: u32, dst: u32, ts: Timestamp, start: Timestamp) -> f64 {
        let pair = match self.network.variant.kind.name {
            "graphmixer" => [src, dst].map(|node| self.graphmixer(node, ts)),
            "dygformer" => self.dygformer([src, dst], ts),
            _ => {
                let memory = self.memory(start, ts);
                [src, dst].map(|node| self.tgn(&memory, node, ts, self.option("layers")))
            }
        };
        self.mlp("link", &Tensor::cat(&pair, 0)).double_value(&[0])
    }

    fn graphmixer(&self, node: u32, ts: Timestamp) -> Tensor {
        let token = |(row, features): &(Row, Tensor)| {
            Tensor::cat(
                &[features, &self.time_encoding(row.ts, ts, is_end(row, node))],
                0,
            )
        };
        let mut tokens = Vec::from_iter(self.history(node, ts).into_iter().map(token));
        while tokens.len() < self.option("neighbors") as usize {
            tokens.insert(0, token(&self.edges[0]).zeros_like());
        }
        let mut x = self.linear("project", &Tensor::stack(&tokens, 0));
        for block in 0..self.option("layers") {
            x = &x + self.branch(&format!("block{block}.token"), &x.tr()).tr();
            x = &x + self.branch(&format!("block{block}.channel"), &x);
        }
        let mut parts = vec![x.mean_dim(0, false, None)];
        parts.extend(self.attributes(node, ts).map(|own| {
            let rows = self.edges.iter().map(|(row, _)| row);
            let rows = rows.filter(|row| row.ts < ts && (row.src == node || row.dst == node));
            let others =
                Vec::from_iter(rows.flat_map(|row| self.attributes(other_end(row, node), ts)));
            (others.iter()).fold(own, |sum, other| sum + other / others.len() as f64)
        }));
        self.linear("out", &Tensor::cat(&parts, 0))
    }

    fn dygformer(&self, ends: [u32; 2], ts: Timestamp) -> [Tensor; 2] {
        let sequences = ends.map(|node| {
            let history = self.history(node, ts).into_iter();
            let positions = history.map(|(row, features)| {
                (
                    Some(other_end(row, node)),
                    features.copy(),
                    self.time_encoding(row.ts, ts, is_end(row, node)),
                )
            });
            let mut sequence = vec![(
                Some(node),
                self.no_features(),
                self.time_encoding(ts, ts, Some([true; 2])),
            )];
            sequence.extend(positions);
            while sequence.len() % self.option("patch_size") as usize != 0 {
                sequence.push((None, self.no_features(), zeros(self.option("time_dim"))));
            }
            sequence
        });
        let f = |node: Option<u32>, side: usize| {
            let count = sequences[side]
                .iter()
                .filter(|it| node.is_some() && it.0 == node)
                .count();
            self.mlp("count", &Tensor::from_slice(&[count as f64]))
        };
        let all = sequences
            .iter()
            .flat_map(|side| side.chunks(self.option("patch_size") as usize));
        let patches = Vec::from_iter(all.map(|patch| {
            let channel = |name: &str, part: &dyn Fn(usize) -> Tensor| match self
                .weights
                .contains_key(&format!("{name}.weight"))
            {
                true => self.linear(
                    name,
                    &Tensor::cat(&Vec::from_iter((0..patch.len()).map(part)), 0),
                ),
                false => self.weights[&format!("{name}.bias")].copy(),
            };
            let channels = [
                channel("project.node", &|i| {
                    let attributes = patch[i].0.and_then(|node| self.attributes(node, ts));
                    attributes.unwrap_or_else(|| zeros(2))
                }),
                channel("project.edge", &|i| patch[i].1.copy()),
                channel("project.time", &|i| patch[i].2.copy()),
                channel("project.count", &|i| f(patch[i].0, 0) + f(patch[i].0, 1)),
            ];
            Tensor::cat(&channels, 0)
        }));
        let x = self.transformer(Tensor::stack(&patches, 0));
        let sides =
            x.tensor_split_indices([sequences[0].len() as i64 / self.option("patch_size")], 0);
        [0, 1].map(|side| self.linear("out", &sides[side].mean_dim(0, false, None)))
    }

    fn transformer(&self, mut x: Tensor) -> Tensor {
        for block in 0..self.option("layers") {
            let name = |part: &str| format!("block{block}.{part}");
            let qkv = self
                .linear(&name("qkv"), &self.norm(&name("attention_norm"), &x))
                .chunk(3, 1);
            x = &x
                + self.linear(
                    &name("attention_out"),
                    &self.attention(&qkv[0], &qkv[1], &qkv[2]),
                );
            x = &x + self.branch(&name("mlp"), &x);
        }
        x
    }

    fn memory_of(&self, memory: &Memory, node: u32) -> Tensor {
        (memory.get(&node)).map_or_else(|| zeros(self.option("dim")), |(state, _)| state.copy())
    }

    fn memory(&self, start: Timestamp, ts: Timestamp) -> Memory {
        let (mut memory, mut block) = (Memory::new(), Vec::new());
        let seen = self
            .edges
            .iter()
            .filter(|(row, _)| start <= row.ts && row.ts < ts);
        let mut seen = seen
            .filter(|_| self.network.variant.options["memory"] == true)
            .peekable();
        while let Some(edge) = seen.next() {
            block.push(edge);
            let ends_time = seen.peek().is_none_or(|next| next.0.ts > edge.0.ts);
            if block.len() < self.network.context.batch_size || !ends_time {
                continue;
            }
            let ends = block
                .drain(..)
                .flat_map(|edge| [(edge.0.src, edge), (edge.0.dst, edge)]);
            let last: HashMap<_, _> = ends.collect();
            let new = Vec::from_iter(last.into_iter().map(|(node, (row, features))| {
                let [own, other] =
                    [node, other_end(row, node)].map(|end| self.memory_of(&memory, end));
                let time_encoding = self.time_encoding(
                    memory.get(&node).map_or(start, |old| old.1),
                    row.ts,
                    is_end(row, node),
                );
                let message = Tensor::cat(&[&own, &other, &time_encoding, features], 0);
                (node, (self.gru(&message, &own), row.ts))
            }));
            memory.extend(new);
        }
        memory
    }

    fn gru(&self, message: &Tensor, state: &Tensor) -> Tensor {
        let weight = |name: &str| &self.weights[&format!("gru.{name}")];
        let (input_bias, state_bias) = (Some(weight("input.bias")), Some(weight("state.bias")));
        let (message, state) = (message.unsqueeze(0), state.unsqueeze(0));
        let (input, own) = (weight("input.weight"), weight("state.weight"));
        message
            .gru_cell(&state, input, own, input_bias, state_bias)
            .get(0)
    }

    fn tgn(&self, memory: &Memory, node: u32, ts: Timestamp, layer: i64) -> Tensor {
        let name = |part: &str| match layer {
            1 => part.to_owned(),
            _ => format!("layer{}.{part}", layer - 1),
        };
        if layer == 0 {
            let projected = (self.attributes(node, ts)).map(|it| self.linear("project.node", &it));
            return self.memory_of(memory, node) + projected.unwrap_or_else(|| zeros(1));
        }
        let own = self.tgn(memory, node, ts, layer - 1);
        let query = Tensor::cat(&[&own, &self.time_encoding(ts, ts, None)], 0);
        let keys = Vec::from_iter(self.history(node, ts).into_iter().map(|(row, features)| {
            let then = if layer == 1 { ts } else { row.ts };
            let below = self.tgn(memory, other_end(row, node), then, layer - 1);
            Tensor::cat(
                &[
                    &below,
                    features,
                    &self.time_encoding(row.ts, ts, is_end(row, node)),
                ],
                0,
            )
        }));
        let mut attended = query.zeros_like();
        if !keys.is_empty() {
            let q = self.linear(&name("attention.query"), &query.unsqueeze(0));
            let project = |part| self.linear(&name(part), &Tensor::stack(&keys, 0));
            attended = self
                .attention(&q, &project("attention.key"), &project("attention.value"))
                .get(0);
        }
        let h = self.linear(&name("attention.out"), &attended) + query;
        let h = self.norm(&name("attention.norm"), &h);
        self.mlp(&name("merge"), &Tensor::cat(&[h, own], 0))
    }
}

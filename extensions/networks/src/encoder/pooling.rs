//! From the states of a text's tokens to its one vector: pooling, then any further steps.

use serde::Deserialize;
use serde_json::{Map, Value};
use tch::{Device, Kind, Tensor};
use tidegraph_learning::Result;

use super::config::{EncoderConfig, ModuleConfig, class_name};
use super::files::EncoderFiles;
use super::parameters::Affine;
use crate::nn::on_tensor_thread;

/// Turns `[sequence, token, width]` into `[sequence, width]`.
type Pool = fn(&Tensor) -> Tensor;

/// Each way to pool, with its name and the flag that older models set for it.
const POOLS: [(&str, &str, Pool); 5] = [
    ("cls", "cls_token", |states| states.select(1, 0)),
    ("max", "max_tokens", |states| states.amax(1, false)),
    ("mean", "mean_tokens", mean),
    ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", |states| {
        mean(states) * (states.size()[1] as f64).sqrt()
    }),
    ("lasttoken", "lasttoken", |states| states.select(1, -1)),
];

fn mean(states: &Tensor) -> Tensor {
    states.mean_dim(1, false, None)
}

enum PostStep {
    Linear(Affine),
    Tanh,
    Normalize,
    /// Keeps so many of the first numbers.
    Truncate(i64),
}

pub struct Pooler {
    /// Their results lie side by side.
    pools: Vec<Pool>,
    steps: Vec<PostStep>,
    width: usize,
}

impl Pooler {
    pub fn new(files: &EncoderFiles, config: &EncoderConfig, device: Device) -> Result<Self> {
        let (pools, rest) = match config.modules.split_first() {
            Some((first, rest)) if first.class() == "Pooling" => {
                (pools(files, first, config)?, rest)
            }
            _ => (vec![mean as Pool], &config.modules[..]),
        };
        let mut pooler = Self {
            width: pools.len() * config.bert.hidden_size,
            pools,
            steps: Vec::new(),
        };
        for module in rest {
            match module.class() {
                "Normalize" => pooler.steps.push(PostStep::Normalize),
                "Dense" => pooler.add_dense(files, module, device)?,
                other => {
                    return Err(files.unusable(format!("has a {other} step, which cannot be run")));
                }
            }
        }
        if let Some(width) = config.truncate_dim {
            pooler.width = pooler.width.min(width.get());
            pooler.steps.push(PostStep::Truncate(pooler.width as i64));
        }
        Ok(pooler)
    }

    fn add_dense(
        &mut self,
        files: &EncoderFiles,
        module: &ModuleConfig,
        device: Device,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Dense {
            bias: bool,
            activation_function: String,
            #[serde(default)]
            use_residual: bool,
        }
        let dense: Dense = files.required_json(&module.file("config.json"))?;
        let activation = match class_name(&dense.activation_function) {
            "Tanh" if !dense.use_residual => Some(PostStep::Tanh),
            "Identity" if !dense.use_residual => None,
            _ => return Err(files.unusable("has a Dense step that is neither linear nor tanh")),
        };
        let file = files.weights(&module.file("model.safetensors"))?;
        on_tensor_thread(|| {
            let weight = file.tensor("linear.weight", &[self.width])?;
            let bias = match dense.bias {
                true => file.tensor("linear.bias", &[])?,
                false => weight.select(1, 0).zeros_like(),
            };
            self.width = weight.size()[0] as usize;
            let linear = Affine::new([weight, bias], Kind::Float, device);
            self.steps.push(PostStep::Linear(linear));
            self.steps.extend(activation);
            Ok(())
        })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// A row for each sequence of each of `batches`.
    pub fn forward(&self, batches: impl Iterator<Item = Tensor>) -> Tensor {
        let pool =
            |states| Tensor::cat(&Vec::from_iter(self.pools.iter().map(|it| it(&states))), 1);
        let pooled = Tensor::cat(&Vec::from_iter(batches.map(pool)), 0);
        self.steps.iter().fold(pooled, |x, step| match step {
            PostStep::Linear(layer) => layer.linear(&x),
            PostStep::Tanh => x.tanh(),
            PostStep::Normalize => &x / x.norm_scalaropt_dim(2, [1], true).clamp_min(1e-12),
            PostStep::Truncate(width) => x.narrow(1, 0, *width).contiguous(),
        })
    }
}

fn pools(files: &EncoderFiles, module: &ModuleConfig, config: &EncoderConfig) -> Result<Vec<Pool>> {
    let settings: Map<String, Value> = files.required_json(&module.file("config.json"))?;
    let is_set = |flag: &str| settings.get(&format!("pooling_mode_{flag}")) == Some(&true.into());
    let names = match settings.get("pooling_mode") {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(name)) => vec![name.as_str()],
        _ if is_set("weightedmean_tokens") => vec!["weightedmean"],
        _ => Vec::from_iter(POOLS.iter().filter(|it| is_set(it.1)).map(|it| it.0)),
    };
    let find = |name: &&str| Some(POOLS.iter().find(|it| it.0 == *name)?.2);
    let skips_prompt =
        !config.prompt.is_empty() && settings.get("include_prompt") == Some(&false.into());
    let pools: Option<Vec<Pool>> = names.iter().map(find).collect();
    (pools.filter(|pools| !pools.is_empty() && !skips_prompt))
        .ok_or_else(|| files.unusable("pools its tokens in a way that cannot be run"))
}

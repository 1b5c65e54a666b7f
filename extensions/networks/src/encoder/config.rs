//! What a sentence-transformers model says of itself, across its several JSON files.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use serde::Deserialize;
use tidegraph_learning::Result;

use super::files::EncoderFiles;

pub struct EncoderConfig {
    transformer_folder: String,
    pub bert: BertConfig,
    /// The steps after the transformer, in order.
    pub modules: Vec<ModuleConfig>,
    /// The most tokens of a text that are read.
    pub max_length: usize,
    pub is_lower_case: bool,
    /// Put before every text.
    pub prompt: String,
    /// The most numbers of a vector that are kept.
    pub truncate_dim: Option<NonZeroUsize>,
}

/// One entry of `modules.json`.
#[derive(Deserialize)]
pub struct ModuleConfig {
    path: String,
    /// A Python class, with its package.
    #[serde(rename = "type")]
    class: String,
}

impl ModuleConfig {
    pub fn class(&self) -> &str {
        class_name(&self.class)
    }

    pub fn file(&self, name: &str) -> String {
        within(&self.path, name)
    }
}

/// A Python class without its package, which differs between releases.
pub fn class_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or_default()
}

fn within(folder: &str, name: &str) -> String {
    match folder {
        "" => name.to_owned(),
        _ => format!("{folder}/{name}"),
    }
}

/// The transformer's `config.json`.
#[derive(Deserialize)]
pub struct BertConfig {
    pub model_type: String,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub layer_norm_eps: f64,
    hidden_act: String,
    position_embedding_type: Option<String>,
    pad_token_id: Option<u32>,
}

impl BertConfig {
    /// The RoBERTa family numbers positions from after its padding token's id.
    pub fn padding_position(&self) -> Option<u32> {
        (self.model_type != "bert").then(|| self.pad_token_id.unwrap_or(1))
    }

    fn read(files: &EncoderFiles, file: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Family {
            model_type: String,
        }
        let Family { model_type } = files.required_json(file)?;
        if !["bert", "xlm-roberta", "roberta"].contains(&model_type.as_str()) {
            return Err(files.unusable(format!(
                "is of the {model_type} family, and only bert, roberta and xlm-roberta can be run; \
                 choose one of those, or bring its vectors as an embedding column"
            )));
        }
        let bert: Self = files.required_json(file)?;
        let positions = bert.position_embedding_type.as_deref();
        if bert.hidden_act != "gelu" || positions.is_some_and(|kind| kind != "absolute") {
            return Err(files.unusable("does not use gelu and absolute positions, as BERT does"));
        }
        if bert.hidden_size.checked_rem(bert.num_attention_heads) != Some(0) {
            return Err(files.unusable("has heads that do not divide its hidden_size"));
        }
        Ok(bert)
    }
}

/// `sentence_bert_config.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SentenceBertConfig {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
}

/// `tokenizer_config.json`.
#[derive(Deserialize)]
struct TokenizerLimit {
    /// 1e30 where there is no limit.
    model_max_length: Option<f64>,
}

/// `config_sentence_transformers.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct EncodeSettings {
    prompts: HashMap<String, Option<String>>,
    default_prompt_name: Option<String>,
    truncate_dim: Option<NonZeroUsize>,
}

impl EncoderConfig {
    pub fn read(files: &EncoderFiles) -> Result<Self> {
        let mut modules: Vec<ModuleConfig> = files.json("modules.json")?.unwrap_or_default();
        let folder = match modules.first().map(ModuleConfig::class) {
            None => String::new(),
            Some("Transformer") => modules.remove(0).path,
            Some(other) => return Err(files.unusable(format!("is a {other}, not a transformer"))),
        };
        let bert = BertConfig::read(files, &within(&folder, "config.json"))?;
        let sentence_config = files.json(&within(&folder, "sentence_bert_config.json"))?;
        let sentence_config: SentenceBertConfig = sentence_config.unwrap_or_default();
        let stated = match sentence_config.max_seq_length {
            Some(length) => Some(length),
            None => (files.json::<TokenizerLimit>(&within(&folder, "tokenizer_config.json"))?)
                .and_then(|limit| Some(limit.model_max_length? as usize)),
        };
        let reserved = bert.padding_position().map_or(0, |id| id as usize + 1);
        let positions = bert.max_position_embeddings.saturating_sub(reserved);
        let settings = files.json("config_sentence_transformers.json")?;
        let EncodeSettings {
            mut prompts,
            default_prompt_name,
            truncate_dim,
        } = settings.unwrap_or_default();
        let prompt = default_prompt_name.and_then(|name| prompts.remove(&name)?);
        Ok(Self {
            transformer_folder: folder,
            bert,
            modules,
            max_length: stated.map_or(positions, |stated| stated.min(positions)),
            is_lower_case: sentence_config.do_lower_case,
            prompt: prompt.unwrap_or_default(),
            truncate_dim,
        })
    }

    pub fn in_transformer(&self, name: &str) -> String {
        within(&self.transformer_folder, name)
    }
}

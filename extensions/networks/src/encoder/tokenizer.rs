//! From texts to the ids of their tokens.

use std::path::Path;

use tidegraph_learning::{Error, Result};
use tokenizers::{EncodeOptions, Override, TruncationParams};

use super::config::EncoderConfig;

pub struct Tokenizer {
    tokenizer: tokenizers::Tokenizer,
    options: EncodeOptions,
    is_lower_case: bool,
    prompt: String,
}

impl Tokenizer {
    pub fn new(file: &Path, config: &EncoderConfig) -> Result<Self> {
        let unreadable = |error| format!("{} is not a tokenizer: {error}", file.display());
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        let mut truncation = TruncationParams::default();
        truncation.max_length = config.max_length;
        options.truncation = Override::With(truncation);
        Ok(Self {
            tokenizer: tokenizers::from_file(file)
                .map_err(|error| Error::option("encoder", unreadable(error)))?,
            options,
            is_lower_case: config.is_lower_case,
            prompt: config.prompt.clone(),
        })
    }

    pub fn tokenize(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let prepare = |text: &&str| match self.is_lower_case {
            true => format!("{}{text}", self.prompt).to_lowercase(),
            false => format!("{}{text}", self.prompt),
        };
        let texts = Vec::from_iter(texts.iter().map(prepare));
        let encodings = (self.tokenizer.encode(texts, &self.options).wait())
            .map_err(|error| Error::Invalid(format!("a text could not be tokenized: {error}")))?;
        Ok(encodings.iter().map(|one| one.ids().to_vec()).collect())
    }
}

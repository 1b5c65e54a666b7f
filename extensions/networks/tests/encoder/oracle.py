"""Embeds the texts on standard input with sentence-transformers, for each model named.

A name that starts with "tiny:" is first made, with random weights, in the folder that follows.
"""

import json
import sys

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, normalizers, pre_tokenizers, processors, trainers
from tokenizers.models import Unigram
from transformers import PreTrainedTokenizerFast, XLMRobertaConfig, XLMRobertaModel


def make_tiny(folder, texts):
    """XLM-R, with every option that the published models leave at its default."""
    torch.manual_seed(0)
    tokenizer = Tokenizer(Unigram())
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    trainer = trainers.UnigramTrainer(vocab_size=400, special_tokens=special, unk_token="<unk>")
    tokenizer.train_from_iterator(texts[::2], trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    config = XLMRobertaConfig(
        vocab_size=400,
        hidden_size=48,
        intermediate_size=80,
        num_hidden_layers=2,
        num_attention_heads=3,
        max_position_embeddings=42,
        type_vocab_size=1,
        initializer_range=0.2,
    )
    XLMRobertaModel(config).save_pretrained(f"{folder}/plain")
    fast = PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")
    fast.save_pretrained(f"{folder}/plain")
    steps = [
        modules.Transformer(f"{folder}/plain", max_seq_length=24),
        modules.Pooling(48, ("max", "cls", "mean_sqrt_len_tokens", "lasttoken")),
        modules.Dense(4 * 48, 32),
        modules.Dense(32, 20, bias=False, activation_function=torch.nn.Identity()),
        modules.Normalize(),
    ]
    prompts = {"prompts": {"query": "say: "}, "default_prompt_name": "query", "truncate_dim": 17}
    SentenceTransformer(modules=steps, device="cpu", **prompts).save(
        folder, create_model_card=False
    )


def embed(name, texts):
    if name.startswith("tiny:"):
        name = name.removeprefix("tiny:")
        make_tiny(name, texts)
    return SentenceTransformer(name, device="cpu").encode(texts).tolist()


given = json.load(sys.stdin)
print(json.dumps([embed(name, given) for name in sys.argv[1:]]))

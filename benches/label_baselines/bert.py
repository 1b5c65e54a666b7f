"""A BERT text classifier from transformers, fine-tuned on a message and its author's last few."""

import torch
from torch import Tensor

from .table import SampleTable
from .training import Baseline

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EARLIER_MESSAGES = 2
MAX_TOKENS = 48


class Bert(Baseline):
    epochs = 4
    learning_rate = 5e-5
    scoring_batch_size = 64

    def __init__(self, table: SampleTable) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        super().__init__(table)
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.bert = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=1)
        self.bert.get_input_embeddings().requires_grad_(False)

    def paragraph(self, sample: int) -> str:
        """The newest message comes first, so that it is never cut off."""
        earlier = [at for at in self.table.own[sample].tolist() if at >= 0][:EARLIER_MESSAGES]
        texts = (self.table.texts[at] for at in [sample, *earlier])
        return f" {self.tokenizer.sep_token} ".join(texts)

    def scores(self, samples: Tensor) -> Tensor:
        """In order of length, so that a batch has little padding."""
        order = torch.tensor([len(self.paragraph(at)) for at in samples.tolist()]).argsort()
        return super().scores(samples[order])[order.argsort()]

    def forward(self, samples: Tensor) -> Tensor:
        paragraphs = [self.paragraph(sample) for sample in samples.tolist()]
        tokens = self.tokenizer(
            paragraphs, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        with torch.autocast("cpu", torch.bfloat16):
            pooled = self.bert.base_model(**tokens).pooler_output
        return self.bert.classifier(self.bert.dropout(pooled.float()))[:, 0]

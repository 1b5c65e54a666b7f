"""Time embed() beside the sentence-transformers package, and compare their vectors.

Neither side counts loading the model. Ours includes reading the file and writing the vectors.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from harness import SHARED, print_header, print_row, quoted, real_data, run_sql, seconds_of
from sentence_transformers import SentenceTransformer

DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def ours(texts: list[str], encoder: str, device: str, precision: str) -> tuple[float, np.ndarray]:
    settings = f"encoder => {quoted(encoder)}, device => '{device}', precision => '{precision}'"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def embed(some: list[str]) -> float:
            pd.DataFrame({"text": some}).to_parquet(folder / "in.parquet")
            query = f"SELECT embed(text, {settings}) AS v FROM {quoted(folder / 'in.parquet')}"
            sql = f"COPY ({query}) TO {quoted(folder / 'out.parquet')}"
            return seconds_of(lambda: run_sql(folder / "db", sql))

        loading = min(embed(texts[:1]) for _ in range(2))
        return embed(texts) - loading, np.stack(pd.read_parquet(folder / "out.parquet").v)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--chat", type=Path, default=SHARED / "data" / "chat" / "stream.csv.gz")
    cli.add_argument("--encoder", default=DEFAULT)
    cli.add_argument("--device", default="cpu")
    cli.add_argument("--peer-batch", type=int, default=128)
    args = cli.parse_args()
    texts = [text for text in pd.read_csv(real_data(args.chat), keep_default_na=False).text if text]
    model = SentenceTransformer(args.encoder, device=args.device)
    encode = partial(model.encode, batch_size=args.peer_batch)
    columns = [
        "Products",
        "Tidegraph",
        "sentence-transformers",
        "Ratio",
        "Lowest cosine to f32",
    ]
    print_header(f"Embedding {len(texts):,} messages", *columns)
    results: list[np.ndarray] = []
    for precision, dtype in [("f32", torch.float32), ("bf16", torch.bfloat16)]:
        model.to(dtype)
        encode(texts[: args.peer_batch])
        theirs = seconds_of(lambda: results.append(encode(texts)))
        seconds, vectors = ours(texts, args.encoder, args.device, precision)
        lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(results[0], axis=1)
        cosine = ((vectors * results[0]).sum(axis=1) / lengths).min()
        ratio = f"{theirs / seconds:.1f}x"
        print_row(precision, f"{seconds:.2f} s", f"{theirs:.2f} s", ratio, f"{cosine:.5f}")


if __name__ == "__main__":
    main()

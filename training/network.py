"""DeBERTa-v3 as a classifier with low-rank terms, in bfloat16, on a CPU or a GPU."""

import json
import math
import re
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch.nn import functional

from citewell.models.adapters import fingerprint
from training.example import LABELS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MOST_TOKENS = 384
HALF = torch.bfloat16


class Network:
    def __init__(self, name):
        files = ["config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))
        self.config = json.loads((folder / "config.json").read_bytes())
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)
        weights = {key.removeprefix("deberta."): w for key, w in load_file(folder / files[2]).items()}
        self.base = fingerprint({"pooler.dense.bias": weights["pooler.dense.bias"].numpy()})
        self.weights = {
            key: weight.to(DEVICE, torch.float32 if "LayerNorm" in key else HALF)
            for key, weight in weights.items()
        }
        self.tables = {}
        known = {label.lower(): int(number) for number, label in self.config["id2label"].items()}
        rows = [known.get(label, known.get("neutral", known.get("not_entailment"))) for label in LABELS]
        self.adapter = {
            "classifier.weight": weights["classifier.weight"][rows].float().to(DEVICE),
            "classifier.bias": (weights["classifier.bias"][rows].float() - torch.tensor([0, 0, 0, 3])).to(
                DEVICE
            ),
        }

    def add_terms(self, rank, from_layer):
        layers = tuple(f"encoder.layer.{n}." for n in range(from_layer, self.config["num_hidden_layers"]))
        for key, weight in self.weights.items():
            # Queries and keys stay as they are, so that the distances are projected only once.
            if key.startswith((*layers, "pooler")) and weight.ndim == 2 and not re.search("query|key", key):
                name, (outputs, inputs) = key.removesuffix(".weight"), weight.shape
                self.adapter[f"{name}.down"] = (torch.randn(rank, inputs) / inputs**0.5).to(DEVICE)
                self.adapter[f"{name}.up"] = torch.zeros(outputs, rank, device=DEVICE)

    def load(self, path):
        self.adapter = {key: weight.to(DEVICE, torch.float32) for key, weight in load_file(path).items()}

    def save(self, path):
        about = {"base": self.base, "labels": json.dumps(LABELS)}
        save_file({key: weight.detach().half().cpu() for key, weight in self.adapter.items()}, path, about)

    def __call__(self, batch):
        """The log-probabilities of the labels, for lists of token ids."""
        length = -(-max(map(len, batch)) // 16) * 16
        ids = torch.tensor([one + [0] * (length - len(one)) for one in batch]).to(DEVICE, non_blocking=True)
        mask = (ids == 0).to(HALF)[:, None, :] * -1e4
        hidden = self.normalize(self.weights["embeddings.word_embeddings.weight"][ids], "embeddings")
        layers = self.config["num_hidden_layers"]
        for number in range(layers):
            layer = f"encoder.layer.{number}"
            attended = self.attend(hidden, mask, f"{layer}.attention.self")
            if number == layers - 1:
                hidden, attended = hidden[:, 0], attended[:, 0]
            hidden = hidden + self.linear(attended, f"{layer}.attention.output.dense")
            hidden = self.normalize(hidden, f"{layer}.attention.output")
            wide = functional.gelu(self.linear(hidden, f"{layer}.intermediate.dense"))
            hidden = self.normalize(hidden + self.linear(wide, f"{layer}.output.dense"), f"{layer}.output")
        pooled = functional.gelu(self.linear(hidden, "pooler.dense")).float()
        return (pooled @ self.adapter["classifier.weight"].T + self.adapter["classifier.bias"]).log_softmax(
            -1
        )

    def normalize(self, hidden, name):
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(hidden.float(), gain.shape, gain, bias, self.config["layer_norm_eps"])

    def linear(self, hidden, name):
        rows = hidden.to(HALF).flatten(end_dim=-2)
        output = functional.linear(rows, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        if f"{name}.up" in self.adapter:
            down, up = (self.adapter[f"{name}.{part}"].to(HALF) for part in ("down", "up"))
            output = output.addmm_(rows @ down.T, up.T)
        return output.view(*hidden.shape[:-1], -1)

    def distances(self, length):
        """The embeddings of the distances from -length to length: their own when near, shared when far."""
        count, farthest = self.config["position_buckets"], self.config["max_position_embeddings"] - 1
        near, distance = count // 2, torch.arange(-length, length + 1, device=DEVICE)
        growth = (distance.abs().clamp(min=near) / near).log() / math.log(farthest / near)
        rows = torch.where(
            distance.abs() <= near, distance, distance.sign() * (near + (growth * (near - 1)).ceil())
        )
        return self.normalize(self.weights["encoder.rel_embeddings.weight"], "encoder")[
            rows.long() + count
        ].to(HALF)

    def attend(self, hidden, mask, name):
        (size, length, width), heads = hidden.shape, self.config["num_attention_heads"]

        def projected(states, part):
            """As [heads, tokens, width of a head]."""
            return self.linear(states, f"{name}.{part}_proj").view(-1, heads, width // heads).transpose(0, 1)

        def relative(states, table):
            # Reading the rows back one element shorter shifts each by its own number.
            flat = (states @ table.mT).view(heads, size, -1)[..., length - 1 : -1]
            return flat.view(heads, size, length, -1)[..., :length]

        hidden, scale = hidden.to(HALF), (3 * width / heads) ** -0.5
        if name not in self.tables:
            distances = self.distances(MOST_TOKENS)
            self.tables[name] = (
                projected(distances[:-1].flip(0), "key"),
                projected(distances[1:], "query") * scale,
            )
        as_keys, as_queries = (
            table[:, MOST_TOKENS - length : MOST_TOKENS + length] for table in self.tables[name]
        )
        query, key, value = (projected(hidden, part).contiguous() for part in ("query", "key", "value"))
        query, apart = query * scale, (heads, size, length, -1)
        scores = query.view(apart) @ key.view(apart).mT + relative(query, as_keys)
        scores = scores + relative(key, as_queries).mT + mask
        return (scores.softmax(-1) @ value.view(apart)).permute(1, 2, 0, 3).reshape(size, length, width)

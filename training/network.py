"""DeBERTa-v3 as a classifier with low-rank terms, in bfloat16. It is quicker than that of transformers."""

import json
import math
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch.nn import functional

from citewell.models.adapters import fingerprint
from training.rows import LABELS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
MOST_TOKENS = 448
HALF = torch.bfloat16


class Network:
    def __init__(self, name, rank, from_layer=0):
        files = ["config.json", "tokenizer.json", "model.safetensors"]
        folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files))
        self.config = json.loads((folder / "config.json").read_bytes())
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)
        weights = {key.removeprefix("deberta."): w for key, w in load_file(folder / files[2]).items()}
        self.base = fingerprint({"pooler.dense.bias": weights["pooler.dense.bias"].numpy()})
        self.weights = {key: weight.to(DEVICE, HALF) for key, weight in weights.items()}

        known = {label.lower(): int(number) for number, label in self.config["id2label"].items()}
        rows = [known.get(label, known.get("neutral", known.get("not_entailment"))) for label in LABELS]
        adapter = {
            "classifier.weight": weights["classifier.weight"][rows],
            "classifier.bias": weights["classifier.bias"][rows] - torch.tensor([0, 0, 0, 3]),
            # Finding the unsupported words teaches the classifier. It is not saved.
            "words": torch.zeros(self.config["hidden_size"]),
        }
        layers = tuple(f"encoder.layer.{n}." for n in range(from_layer, self.config["num_hidden_layers"]))
        for key, weight in weights.items():
            if key.startswith((*layers, "pooler")) and weight.ndim == 2:
                layer, (outputs, inputs) = key.removesuffix(".weight"), weight.shape
                adapter[f"{layer}.down"] = torch.randn(rank, inputs) / inputs**0.5
                adapter[f"{layer}.up"] = torch.zeros(outputs, rank)
        self.adapter = {key: w.to(DEVICE, torch.float32).requires_grad_() for key, w in adapter.items()}

    def save(self, path):
        tensors = {
            key: weight.detach().half().cpu() for key, weight in self.adapter.items() if key != "words"
        }
        save_file(tensors, path, {"base": self.base, "labels": json.dumps(LABELS)})

    def __call__(self, ids):
        """The logits of the labels, and for each token the logit of its being unsupported."""
        mask = (ids == 0).to(HALF)[:, None, :] * -1e4
        hidden = self.normalize(self.weights["embeddings.word_embeddings.weight"][ids], "embeddings")
        distances, layers = self.distances(ids.shape[1]), self.config["num_hidden_layers"]
        for number in range(layers):
            layer = f"encoder.layer.{number}"
            attended = self.attend(hidden, distances, mask, f"{layer}.attention.self")
            if number == layers - 1:
                words = hidden.float() @ self.adapter["words"]
                hidden, attended = hidden[:, 0], attended[:, 0]
            hidden = hidden + self.linear(attended, f"{layer}.attention.output.dense")
            hidden = self.normalize(hidden, f"{layer}.attention.output")
            wide = functional.gelu(self.linear(hidden, f"{layer}.intermediate.dense"))
            hidden = hidden + self.linear(wide, f"{layer}.output.dense")
            hidden = self.normalize(hidden, f"{layer}.output")
        pooled = functional.gelu(self.linear(hidden, "pooler.dense")).float()
        return pooled @ self.adapter["classifier.weight"].T + self.adapter["classifier.bias"], words

    def normalize(self, hidden, name):
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(hidden, gain.shape, gain, bias, self.config["layer_norm_eps"])

    def linear(self, states, name):
        rows = states.flatten(0, -2)
        result = functional.linear(rows, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        if f"{name}.up" in self.adapter:
            down, up = (self.adapter[f"{name}.{part}"].to(HALF) for part in ("down", "up"))
            result = result.addmm_(rows @ down.T, up.T)
        return result.unflatten(0, states.shape[:-1])

    def distances(self, length):
        """The embeddings of the distances from -length to length: their own when near, shared when far."""
        count, farthest = self.config["position_buckets"], self.config["max_position_embeddings"] - 1
        near, distance = count // 2, torch.arange(-length, length + 1, device=DEVICE)
        growth = (distance.abs().clamp(min=near) / near).log() / math.log(farthest / near)
        far = distance.sign() * (near + (growth * (near - 1)).ceil())
        rows = torch.where(distance.abs() <= near, distance, far).long() + count
        return self.normalize(self.weights["encoder.rel_embeddings.weight"], "encoder")[rows]

    def attend(self, hidden, distances, mask, name):
        (size, length, width), heads = hidden.shape, self.config["num_attention_heads"]

        def by_head(states, part):
            """As [heads, tokens, width of a head]."""
            return self.linear(states, f"{name}.{part}_proj").view(-1, heads, width // heads).transpose(0, 1)

        def relative(states, table):
            # Reading the rows back one element shorter shifts each by its own number.
            flat = (states @ (table * scale).mT).view(heads, size, -1)[..., length - 1 : -1]
            return flat.view(heads, size, length, -1)[..., :length]

        scale = (3 * width / heads) ** -0.5
        query, key, value = (by_head(hidden, part).contiguous() for part in ("query", "key", "value"))
        bias = relative(query, by_head(distances[:-1].flip(0), "key")) + mask
        bias = bias + relative(key, by_head(distances[1:], "query")).mT
        query, key, value = (states.view(heads * size, length, -1) for states in (query, key, value))
        attention = torch.baddbmm(bias.flatten(0, 1), query, key.mT, alpha=scale).softmax(-1)
        return (attention @ value).view(heads, size, length, -1).permute(1, 2, 0, 3).flatten(2)

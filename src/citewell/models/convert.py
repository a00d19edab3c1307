"""Turns a Hugging Face classifier or embedder (BERT, RoBERTa, XLM-R or DeBERTa-v3) into an int8 ONNX graph.

The graph is written straight from the safetensors weights, so neither torch nor transformers is needed.
It scores one sequence at a time: batches are no faster on a CPU, and int8 would make a score depend on
the rest of its batch.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from citewell.models.adapters import adapt
from citewell.models.store import POOLING

Floats = NDArray[np.float32]

_ORT = "com.microsoft"
_HEADS = {
    "bert": ("pooler.dense", "Tanh", "classifier"),
    "roberta": ("classifier.dense", "Tanh", "classifier.out_proj"),
    "xlm-roberta": ("classifier.dense", "Tanh", "classifier.out_proj"),
    "deberta-v2": ("pooler.dense", "Gelu", "classifier"),
}
_DEBERTA_V3 = {"share_att_key": True, "position_biased_input": False, "norm_rel_ebd": "layer_norm"}


def convert(source: Path, target: Path, max_tokens: int) -> None:
    """Write the model in the folder `source` to the file `target`, with its weights and config beside it."""
    config = json.loads((source / "config.json").read_bytes())
    kind = config.get("model_type")
    is_deberta_v3 = _DEBERTA_V3.items() <= config.items() and not config.get("conv_kernel_size")
    if kind not in _HEADS or config["hidden_act"] != "gelu" or (kind == "deberta-v2" and not is_deberta_v3):
        raise ValueError(f"it is a {kind} model, and only BERT, RoBERTa, XLM-R and DeBERTa-v3 can be used")
    weights = {
        name.removeprefix("bert.").removeprefix("roberta.").removeprefix("deberta."): tensor
        for name, tensor in load_file(source / "model.safetensors").items()
    }
    adapt(weights, config)
    target.with_name("config.json").write_text(json.dumps(config))
    encoder = _Encoder(config, weights, max_tokens)
    if f"{_HEADS[kind][2]}.weight" in weights:
        model = encoder.classifier()
    elif (source / POOLING).is_file():
        model = encoder.embedder(json.loads((source / POOLING).read_bytes())["pooling_mode_cls_token"])
    else:
        raise ValueError("it has no classifier and no pooling, so it is not a cross-encoder or an embedder")
    onnx.save(model, target, save_as_external_data=True, location="weights.bin", size_threshold=16_384)


def _quantize(values: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers from -127 to 127, and the scale of each row."""
    scales = np.abs(values).max(axis=-1, keepdims=True) / 127 + 1e-12
    return np.rint(values / scales).astype(np.int8), scales


class _Graph:
    """Collects nodes. An input is the name of an earlier value, or an array that becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, inputs: list[str], output: str) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes,
            "cross_encoder",
            [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in inputs],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, 1, "labels"])],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_ORT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


class _Encoder:
    """The forward pass. Hidden states have the shape [1, tokens, width]."""

    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[Any]], max_tokens: int) -> None:
        self.config, self.weights, self.max_tokens = config, weights, max_tokens
        self.is_deberta = config["model_type"] == "deberta-v2"
        self.heads = config["num_attention_heads"]
        self.head_width = config["hidden_size"] // self.heads
        self.op = _Graph()
        self.length = self.op("Shape", "input_ids", start=1)

    def classifier(self) -> onnx.ModelProto:
        pooler, activation, classifier = _HEADS[self.config["model_type"]]
        pooled = self.exact_linear(self.encode(first_token_only=True), pooler)
        pooled = self.op(activation, pooled, domain=_ORT if activation == "Gelu" else "")
        return self.op.model(["input_ids", "token_type_ids"], self.exact_linear(pooled, classifier))

    def embedder(self, first_token_only: bool) -> onnx.ModelProto:
        pooled = self.op("ReduceMean", self.encode(first_token_only), axes=[1])
        return self.op.model(["input_ids", "token_type_ids"], pooled)

    def encode(self, first_token_only: bool) -> str:
        op, hidden = self.op, self.embed()
        layers = self.config["num_hidden_layers"]
        for number in range(layers):
            layer = f"encoder.layer.{number}"
            attended = self.attend(hidden, f"{layer}.attention.self")
            if first_token_only and number == layers - 1:
                hidden, attended = (op("Slice", states, [0], [1], [1]) for states in (hidden, attended))
            mixed = op("Add", hidden, self.linear(attended, f"{layer}.attention.output.dense"))
            hidden = self.normalize(mixed, f"{layer}.attention.output.LayerNorm")
            wide = op("FastGelu", self.linear(hidden, f"{layer}.intermediate.dense"), domain=_ORT)
            mixed = op("Add", hidden, self.linear(wide, f"{layer}.output.dense"))
            hidden = self.normalize(mixed, f"{layer}.output.LayerNorm")
        return hidden

    def weight(self, name: str) -> Floats:
        return self.weights[name].astype(np.float32)

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def embed(self) -> str:
        op = self.op
        table, scales = _quantize(self.weight("embeddings.word_embeddings.weight"))
        words = op("Cast", op("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        hidden = op("Mul", words, op("Gather", scales, "input_ids"))
        if not self.is_deberta:
            first = 0 if self.config["model_type"] == "bert" else self.config["pad_token_id"] + 1
            positions = self.weight("embeddings.position_embeddings.weight")[first:]
            hidden = op("Add", hidden, op("Slice", positions, [0], self.length))
            types = self.weight("embeddings.token_type_embeddings.weight")
            hidden = op("Add", hidden, op("Gather", types, "token_type_ids") if len(types) > 1 else types)
        return self.normalize(hidden, "embeddings.LayerNorm")

    def normalize(self, hidden: str, name: str) -> str:
        epsilon = self.config["layer_norm_eps"]
        return self.op("LayerNormalization", hidden, *self.parameters(name), epsilon=epsilon)

    def exact_linear(self, hidden: str, name: str) -> str:
        matrix, bias = self.parameters(name)
        return self.op("Add", self.op("MatMul", hidden, matrix.T), bias)

    def linear(self, hidden: str, name: str) -> str:
        op, (matrix, bias) = self.op, self.parameters(name)
        if self.config["model_type"] == "bert":
            return self.product(hidden, matrix, bias)
        # The others have outliers, beside which one scale would round the rest to zero. So each token and
        # each column of large weights gets a scale of its own.
        columns = np.abs(matrix).max(axis=0)
        columns = np.maximum(columns / (2 * np.median(columns)), 1)
        hidden = op("Mul", hidden, columns)
        tokens = op("Max", op("ReduceMax", op("Abs", hidden), axes=[-1]), np.float32(0.01))
        return op("Add", op("Mul", self.product(op("Div", hidden, tokens), matrix / columns), tokens), bias)

    def product(self, hidden: str, matrix: Floats, *bias: Floats) -> str:
        whole, scales = _quantize(matrix)
        # Without a real zero point, onnxruntime skips its guard against overflow on x86 without VNNI.
        zero_point = np.zeros(len(whole), np.int8)
        return self.op(
            "DynamicQuantizeMatMul", hidden, whole.T, scales.ravel(), zero_point, *bias, domain=_ORT
        )

    def attend(self, hidden: str, name: str) -> str:
        op, suffix = self.op, "_proj" if self.is_deberta else ""
        query, key, value = (
            self.by_head(self.linear(hidden, f"{name}.{part}{suffix}")) for part in ("query", "key", "value")
        )
        scores = op("FusedMatMul", query, key, transB=1, domain=_ORT)
        if self.is_deberta:
            to_position = self.relative_scores(query, f"{name}.key_proj", sign=-1)
            from_position = self.relative_scores(key, f"{name}.query_proj", sign=1)
            scores = op("Sum", scores, to_position, op("Transpose", from_position, perm=[0, 1, 3, 2]))
        scale = np.float32((self.head_width * (3 if self.is_deberta else 1)) ** -0.5)
        attended = op("MatMul", op("Softmax", op("Mul", scores, scale), axis=-1), value)
        return op("Reshape", op("Transpose", attended, perm=[0, 2, 1, 3]), [1, 0, -1])

    def by_head(self, hidden: str) -> str:
        split = self.op("Reshape", hidden, [1, -1, self.heads, self.head_width])
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def relative_scores(self, states: str, projection: str, sign: int) -> str:
        """DeBERTa's score of token i against the embedding of the distance sign * (j - i), at [.., i, j]."""
        op, length = self.op, self.length
        matrix, bias = self.parameters(projection)
        table = (self.distance_embeddings() @ matrix.T + bias).reshape(1, -1, self.heads, self.head_width)
        # Score each token against the 2 * length distances from 1 - length on.
        buckets = self.buckets(sign * np.arange(1 - self.max_tokens, self.max_tokens + 1))
        needed = op(
            "Slice", buckets, op("Sub", [self.max_tokens], length), op("Add", [self.max_tokens], length)
        )
        embeddings = op("Gather", table.transpose(0, 2, 1, 3), needed, axis=2)
        scores = op("FusedMatMul", states, embeddings, transB=1, domain=_ORT)
        # Reading the rows back one element shorter shifts each by its own number, far faster than a gather.
        last = op("Sub", length, [1])
        flat = op("Slice", op("Reshape", scores, [1, self.heads, -1]), last, [-1], [2])
        rows = op("Reshape", flat, op("Concat", [1, self.heads], length, [-1], axis=0))
        return op("Slice", rows, [0], length, [3])

    def distance_embeddings(self) -> Floats:
        table = self.weight("encoder.rel_embeddings.weight")
        gain, bias = self.parameters("encoder.LayerNorm")
        deviation = np.sqrt(table.var(axis=1, keepdims=True) + self.config["layer_norm_eps"])
        normalized: Floats = (table - table.mean(axis=1, keepdims=True)) / deviation * gain + bias
        return normalized

    def buckets(self, distances: NDArray[np.int64]) -> NDArray[np.int64]:
        """The embedding row of each distance: its own when near, shared on a log scale when far."""
        count = self.config["position_buckets"]
        near, farthest = count // 2, self.config["max_position_embeddings"] - 1
        growth = np.log(np.maximum(np.abs(distances), near) / near) / np.log(farthest / near)
        far = np.sign(distances) * (near + np.ceil(growth * (near - 1)))
        rows = np.where(np.abs(distances) <= near, distances, far).astype(np.int64) + count
        return np.asarray(np.clip(rows, 0, 2 * count - 1))

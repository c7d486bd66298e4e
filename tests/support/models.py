"""Small models in the formats that users supply."""

import json

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

import protolab

_FILTER_COUNT = 24


def measure_accuracy(backbone, class_directory):
    """Fit on every other file, and return the top-1 accuracy on the rest."""
    paths = sorted(class_directory.glob("*/*"))
    embeddings, labels = backbone.embed(paths), [path.parent.name for path in paths]
    predictions = protolab.fit(embeddings[::2], labels[::2]).predict(embeddings[1::2])
    predicted = [max(each.probabilities, key=each.probabilities.get) for each in predictions]
    return np.mean(np.array(predicted) == labels[1::2])


def write_onnx_model(
    path, length="samples", outputs=None, sample_rate=None, has_external_data=False
):
    """Write a filter bank whose band energies are repeated to the width of each of `outputs`."""
    outputs = outputs or {"scores": 1, "embedding": _FILTER_COUNT}
    frequencies = np.geomspace(60, 7000, _FILTER_COUNT)[:, None, None]
    kernels = np.sin(2 * np.pi * frequencies * np.arange(256) / 16_000) * np.hanning(256)
    constants = {"kernels": kernels.astype(np.float32), "channel_axis": np.array([1])}
    constants |= {f"{name}_bands": np.arange(n) % _FILTER_COUNT for name, n in outputs.items()}
    graph = helper.make_graph(
        [
            helper.make_node("Unsqueeze", ["waveform", "channel_axis"], ["channels"]),
            helper.make_node("Conv", ["channels", "kernels"], ["bands"], strides=[37]),
            helper.make_node("ReduceL2", ["bands"], ["energies"], axes=[2], keepdims=0),
            *(
                helper.make_node("Gather", ["energies", f"{name}_bands"], [name], axis=1)
                for name in outputs
            ),
        ],
        "filter_bank",
        [helper.make_tensor_value_info("waveform", TensorProto.FLOAT, [1, length])],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])
            for name, width in outputs.items()
        ],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"sample_rate": str(sample_rate)} if sample_rate else {})
    onnx.save(model, path, save_as_external_data=has_external_data, location=f"{path.name}.data")
    return path


def write_tiny_clap(directory, is_fused=False):
    """Write CLAP's architecture and preprocessing, with few and random weights."""
    import transformers

    torch.manual_seed(0)
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *"abcdefghijklmnopqrstuvwxyz"]
    text = {"vocab_size": len(tokens), "hidden_size": 16, "intermediate_size": 16}
    text |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    audio = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1, 1, 1, 1]}
    audio |= {"num_attention_heads": [1, 1, 2, 2], "enable_fusion": is_fused}
    config = transformers.ClapConfig(text_config=text, audio_config=audio, projection_dim=24)
    transformers.ClapModel(config).save_pretrained(directory)
    truncation = "fusion" if is_fused else "rand_trunc"
    extractor = transformers.ClapFeatureExtractor(truncation=truncation, frequency_min=50)
    extractor.save_pretrained(directory)
    vocabulary = {token: index for index, token in enumerate(tokens)}
    (directory / "vocab.json").write_text(json.dumps(vocabulary))
    (directory / "merges.txt").write_text("#version: 0.2\n")
    transformers.RobertaTokenizer.from_pretrained(directory).save_pretrained(directory)
    return directory

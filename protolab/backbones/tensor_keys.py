"""The keys of the tensors in a model file.

Each map goes from a module's `state_dict` key to the stored key. Stored keys are a file format and
never change; when an attribute is renamed, only the left side does.
"""

NEGATIVE_EMBEDDINGS_KEY = "unrelated"


def _map_layer_keys(layer_names: dict[str, str]) -> dict[str, str]:
    return {
        f"{name}.{parameter}": f"{stored_name}.{parameter}"
        for name, stored_name in layer_names.items()
        for parameter in ("weight", "bias")
    }


SOUND_NET_KEYS = {
    "mel.filters": "network.mel.filters",
    "head.mean": "network.head.centre",
    "head.weight": "network.head.matrix",
} | _map_layer_keys(
    {
        "trunk.stem.0.conv": "network.trunk.texture.0.conv",
        "trunk.stem.1.conv": "network.trunk.texture.1.conv",
        "trunk.stem.2.conv": "network.trunk.texture.2.conv",
        "trunk.stem.3.conv": "network.trunk.texture.3.conv",
        "trunk.spectral_stage.conv": "network.trunk.timbre.conv",
        "trunk.fine_stage.0.conv": "network.trunk.fine.0.conv",
        "trunk.fine_stage.1.conv": "network.trunk.fine.1.conv",
        "trunk.fine_stage.2.conv": "network.trunk.fine.2.conv",
        "trunk.attention": "network.trunk.attention",
        "trunk.middle_stage.0.conv": "network.trunk.middle.0.conv",
        "trunk.middle_stage.1.conv": "network.trunk.middle.1.conv",
        "trunk.coarse_stage.0.conv": "network.trunk.coarse.0.conv",
        "trunk.coarse_stage.1.conv": "network.trunk.coarse.1.conv",
    }
)
PROJECTION_HEAD_KEYS = {"mean": "network.centre", "weight": "network.matrix"}
TEXT_PROJECTION_KEYS = {"mean": "text.centre", "weight": "text.matrix"}
RELATION_MODULE_KEYS = _map_layer_keys(
    {
        "pair_encoder.0": "relation.pair.0",
        "scorer.0": "relation.score.0",
        "scorer.2": "relation.score.2",
    }
)

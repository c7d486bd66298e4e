"""Relation networks (Sung, Yang, Zhang, Xiang, Torr and Hospedales, 2018)."""

import torch
from torch import Tensor, nn

from protolab.fewshot.geometry import QueryComparison

_HIDDEN_SIZE = 48


class RelationModule(nn.Module):
    """A learned similarity metric between a query and a prototype."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self._dimensions = dimensions
        self.pair_encoder = nn.Sequential(nn.Linear(dimensions, _HIDDEN_SIZE), nn.ReLU())
        self.scorer = nn.Sequential(
            nn.Linear(_HIDDEN_SIZE + 2, _HIDDEN_SIZE), nn.ReLU(), nn.Linear(_HIDDEN_SIZE, 1)
        )

    def forward(self, comparison: QueryComparison, inverse_temperature: float) -> Tensor:
        """Return logits [queries, classes], from raw products and whitened distances."""
        products = comparison.raw_queries[:, None] * comparison.get_raw_prototypes()
        products = products[..., : self._dimensions]  # Without any sequence descriptor
        distances = comparison.prototype_distances
        margins = inverse_temperature * (distances - distances.amin(1, keepdim=True))
        # The constant factors bring each feature to roughly unit scale.
        features = torch.stack([margins.clamp(max=40) / 4, 4 * comparison.cosine_similarity], 2)
        scores: Tensor = self.scorer(torch.cat([self.pair_encoder(products * 20), features], 2))
        return 4 * scores[:, :, 0]

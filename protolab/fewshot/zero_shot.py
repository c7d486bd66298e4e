"""Zero-shot prototypes, predicted from a class's text or attributes."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from protolab.common.errors import ModelError

_MIN_ATTRIBUTE_CLASS_COUNT = 3
_ATTRIBUTE_RIDGE = 0.3
_TEXT_PROTOTYPE_NORM = 0.45
_METADATA_WEIGHT = 0.5  # Relative to one example


class TextProjection(nn.Module):
    """Maps sentence embeddings [..., sentence size] to prototypes [..., dimensions]."""

    mean: Tensor  # [sentence size]
    weight: Tensor  # [sentence size, dimensions]

    def __init__(self, mean: Tensor, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("weight", weight)

    @classmethod
    def concatenate(cls, projections: Sequence[TextProjection]) -> TextProjection:
        """Return the projection into the concatenation of several embedding spaces."""
        return cls(projections[0].mean, torch.cat([part.weight for part in projections], 1))

    def transform(self, matrix: Tensor) -> TextProjection:
        """Return the projection for embeddings multiplied by `matrix`."""
        return TextProjection(self.mean, self.weight @ matrix)

    def forward(self, sentence_embeddings: Tensor) -> Tensor:
        return scale_text_prototype((sentence_embeddings - self.mean) @ self.weight)


def scale_text_prototype(direction: Tensor) -> Tensor:
    """Shrink an uncertain direction, so that its distances are comparable with a class mean's."""
    return _TEXT_PROTOTYPE_NORM * normalize(direction, dim=-1)


def interpolate_prototype(mean: Tensor, example_count: int, metadata_prototype: Tensor) -> Tensor:
    """Return a weighted average that approaches `mean` as `example_count` grows."""
    weighted_sum = example_count * mean + _METADATA_WEIGHT * metadata_prototype
    return weighted_sum / (example_count + _METADATA_WEIGHT)


def solve_ridge_regression(inputs: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """Return the weights [a, b] that map `inputs` [samples, a] to `targets` [samples, b]."""
    gram = inputs.T @ inputs + ridge * torch.eye(inputs.shape[1])
    weights: Tensor = torch.linalg.solve(gram, inputs.T @ targets)
    return weights


def predict_attribute_prototypes(
    seen_attributes: Sequence[Mapping[str, str]],
    seen_prototypes: Tensor,
    unseen_attributes: Sequence[Mapping[str, str]],
) -> Tensor:
    """Regress prototypes on the attributes of seen classes, and predict [unseen, dimensions]."""
    seen_count = len(seen_attributes)
    if seen_count < _MIN_ATTRIBUTE_CLASS_COUNT:
        raise ModelError(
            f"Predicting from attributes needs at least {_MIN_ATTRIBUTE_CLASS_COUNT} classes that "
            f"have both attributes and examples. This project has {seen_count}."
        )
    features = _encode_attributes([*seen_attributes, *unseen_attributes])
    features = features - features[:seen_count].mean(0)
    mean = seen_prototypes.mean(0)
    targets = seen_prototypes - mean
    weights = solve_ridge_regression(features[:seen_count], targets, _ATTRIBUTE_RIDGE)
    return mean + features[seen_count:] @ weights


def _encode_attributes(rows: Sequence[Mapping[str, str]]) -> Tensor:
    """Standardise numeric columns, one-hot encode the others, and impute missing values' means."""
    rows = [
        {name.strip().casefold(): value.strip().casefold() for name, value in row.items()}
        for row in rows
    ]
    columns = [torch.zeros(len(rows), 1)]
    for name in sorted({name for row in rows for name in row}):
        values = [row.get(name, "") for row in rows]
        numbers = torch.tensor([_parse_number(value) for value in values])
        is_present = torch.tensor([bool(value) for value in values])
        if not is_present.any():
            continue
        if numbers[is_present].isfinite().all():
            column = (numbers / (2 * numbers[is_present].std(correction=0) + 1e-9))[:, None]
        else:
            categories = sorted(set(values) - {""})
            column = torch.tensor([[value == each for each in categories] for value in values])
        column = column.float()
        columns.append(torch.where(is_present[:, None], column - column[is_present].mean(0), 0))
    return torch.cat(columns, 1)


def _parse_number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan

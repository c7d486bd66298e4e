"""Prototypical networks (Snell, Swersky and Zemel, 2017)."""

from torch import Tensor
from torch.linalg import vector_norm


def compute_class_means(embeddings: Tensor, classes: Tensor, class_count: int) -> Tensor:
    """Map [examples, dimensions] and class indices [examples] to [class_count, dimensions].

    The mean of a class without examples is zero.
    """
    sums = embeddings.new_zeros(class_count, embeddings.shape[1]).index_add(0, classes, embeddings)
    return sums / classes.bincount(minlength=class_count).clamp(min=1)[:, None]


def compute_squared_norms(vectors: Tensor) -> Tensor:
    """Map [vectors, dimensions] to [vectors], without a temporary copy of the input."""
    norms: Tensor = vector_norm(vectors, dim=1)
    return norms.square()


def compute_squared_distances(
    queries: Tensor, points: Tensor, dot_products: Tensor | None = None
) -> Tensor:
    """Return [queries, points]. Pass `dot_products` if `queries @ points.T` is already computed."""
    dot_products = queries @ points.T if dot_products is None else dot_products
    norms = compute_squared_norms(queries)[:, None] + compute_squared_norms(points)
    return (norms - 2 * dot_products).clamp(min=0)


def compute_prototype_logits(queries: Tensor, prototypes: Tensor) -> Tensor:
    """Return [queries, classes], whose softmax is p(k | x)."""
    return -compute_squared_distances(queries, prototypes)

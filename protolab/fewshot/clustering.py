"""A t-SNE layout of embeddings and its clusters. scikit-learn is imported on first use."""

import numpy as np

MIN_POINT_COUNT = 8
_PCA_DIMENSIONS = 40
_MAX_SMALL_POINT_COUNT = 1000
# The principal components give the global arrangement, so a large layout needs little exaggeration.
_LARGE_LAYOUT_OPTIONS = {"perplexity": 12, "early_exaggeration": 1.5, "max_iter": 260, "angle": 1.0}
_MIN_LANDMARK_COUNT = 4000
_MAX_CLUSTER_COUNT = 12


def compute_tsne_layout(embeddings: np.ndarray) -> np.ndarray:
    """Map [points, dimensions] to [points, 2]. Only local distances are meaningful.

    Of many points, a random subset is optimised, and the others are interpolated from it.
    """
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.neighbors import KNeighborsRegressor

    rng, count = np.random.default_rng(0), len(embeddings)
    # Without jitter, identical embeddings have zero variance, by which t-SNE divides.
    jitter = 1e-4 * rng.standard_normal(embeddings.shape, np.float32)
    pca = PCA(min(_PCA_DIMENSIONS, *embeddings.shape), random_state=0)
    points = pca.fit_transform(embeddings + jitter)
    if count <= _MAX_SMALL_POINT_COUNT:
        tsne = TSNE(perplexity=min(30, (count - 1) / 3), max_iter=500, random_state=0)
        return np.asarray(tsne.fit_transform(points))
    landmarks = rng.permutation(count)[: max(_MIN_LANDMARK_COUNT, count // 2)]
    optimized = TSNE(**_LARGE_LAYOUT_OPTIONS, random_state=0).fit_transform(points[landmarks])
    regressor = KNeighborsRegressor(3, weights="distance").fit(points[landmarks], optimized)
    coordinates: np.ndarray = regressor.predict(points)
    coordinates[landmarks] = optimized
    return coordinates


def find_clusters(coordinates: np.ndarray) -> list[np.ndarray]:
    """Return the row indices of each HDBSCAN cluster of `coordinates`, the largest first."""
    from sklearn.cluster import HDBSCAN

    if len(coordinates) < MIN_POINT_COUNT:
        return []
    min_cluster_size = max(4, len(coordinates) // 150)
    labels = HDBSCAN(min_cluster_size, copy=True).fit_predict(coordinates)
    clusters = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    return sorted(clusters, key=len, reverse=True)[:_MAX_CLUSTER_COUNT]

"""Few-shot classification of embeddings. It depends only on torch and performs no I/O."""

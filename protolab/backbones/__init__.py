"""Backbones: models that map audio or class metadata to embeddings."""

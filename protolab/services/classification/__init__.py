"""Embedding clips, fitting the classifier and classifying files."""

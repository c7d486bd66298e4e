"""Importing and exporting audio, labels, archives and models."""

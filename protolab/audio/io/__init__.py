"""Decoding, encoding and finding audio files."""

"""Detecting events in recordings, and similarity search."""

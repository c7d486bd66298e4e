"""Labelling audio and reviewing detections."""

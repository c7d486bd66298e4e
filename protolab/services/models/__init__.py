"""Selecting, comparing, evaluating and adapting backbones."""

"""The Review workspace: a grid of spectrograms to teach from or to validate."""

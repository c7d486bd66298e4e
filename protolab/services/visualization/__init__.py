"""Data for the map, the explanations and the spectrograms."""

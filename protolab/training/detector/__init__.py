"""Training of the detector network on synthetic scenes."""

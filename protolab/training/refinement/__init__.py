"""Continued training of a `SoundNet` on waveforms, with augmentation on the training device."""

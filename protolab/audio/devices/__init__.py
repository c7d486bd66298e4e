"""Microphone capture and playback through a PortAudio subprocess."""

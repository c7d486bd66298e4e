"""Detecting events on the microphone and firing triggers."""

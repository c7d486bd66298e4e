"""The live microphone panel."""

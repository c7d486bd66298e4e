"""Sound event detection: audio blocks in, events and frame scores out."""

"""The state of the Recordings workspace: its table and its time-frequency editor."""

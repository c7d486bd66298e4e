"""The Recordings workspace: the recordings table and the time-frequency editor."""

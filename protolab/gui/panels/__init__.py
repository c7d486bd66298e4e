"""The panels of an open project."""

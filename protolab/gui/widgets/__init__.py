"""Reusable controls, the theme and the context that views share."""

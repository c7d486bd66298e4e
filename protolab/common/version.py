"""The version of ProtoLab."""

__version__ = "0.3.0"

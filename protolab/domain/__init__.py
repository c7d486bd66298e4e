"""Immutable records, snapshots and edit rules. No torch and no I/O."""

"""The default handlers of the actions in `gui.actions.catalog`."""

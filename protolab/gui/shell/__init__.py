"""The composition root: start-up, the main window and its menus."""

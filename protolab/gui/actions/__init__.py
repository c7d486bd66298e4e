"""The registry of actions that menus, shortcuts and panels trigger by ID."""

"""The window. It shows the session's state and passes on the user's intentions."""

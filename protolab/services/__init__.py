"""One implementation of each use case, shared by the API and the view models."""

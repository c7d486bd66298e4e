"""The project database, media files, cache, archives and user preferences."""

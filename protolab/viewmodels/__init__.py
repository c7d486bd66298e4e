"""Window state without Qt. torch is imported only inside background jobs."""

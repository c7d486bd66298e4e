"""Errors, jobs, worker threads and atomic writes. Every package may import this one."""

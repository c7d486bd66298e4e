"""The Episodes tab."""

"""The Report workspace: counts by site and time, as plots and a table."""

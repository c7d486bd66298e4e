"""Survey reports: event counts with recorded effort, by site, date, hour and recording."""

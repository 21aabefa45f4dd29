"""Running a caller's own read-only SQL, and the totals that are read through the same views."""

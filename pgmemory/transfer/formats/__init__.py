"""One reader for each format. None of them touches bytes or the database."""

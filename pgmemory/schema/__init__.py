"""The tables, and bringing a database up to date with them."""

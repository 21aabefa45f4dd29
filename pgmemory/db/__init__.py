"""Reaching PostgreSQL: the pool, transactions, error translation and the embedded server."""

"""Vector, keyword and hybrid search, and reading dates and senders from a query."""

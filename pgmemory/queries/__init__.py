"""The SQL. Each subpackage imports only from those before it in the layer check of pyproject.toml."""

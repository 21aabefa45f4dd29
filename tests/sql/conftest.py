import pytest


@pytest.fixture
def view(store):
    """The test's rows of a view, as tuples of the columns asked for."""

    def read(name, columns, order="1"):
        query = f"SELECT {columns} FROM pgmemory.{name} WHERE namespace = :namespace ORDER BY {order}"
        return [tuple(row.values()) for row in store.sql(query, {"namespace": store.namespace})]

    return read

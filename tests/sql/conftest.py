import pytest


@pytest.fixture
def view(store):
    """The test's rows of a view, as tuples of the columns asked for."""

    def read(name, columns, order="1"):
        query = f"SELECT {columns} FROM pgmemory.{name} WHERE namespace = :namespace ORDER BY {order}"
        return [tuple(row.values()) for row in store.sql(query, {"namespace": store.namespace})]

    return read


@pytest.fixture
def call(db, namespace):
    """Calls a SQL function on the test's namespace, as a client in another language would, and gives its rows."""

    def run(function, *positional, connection=db, **named):
        arguments = ["%s"] * (1 + len(positional)) + [f"{name} => %s" for name in named]
        query = f"SELECT * FROM pgmemory.{function}({', '.join(arguments)})"
        return connection.execute(query, [namespace, *positional, *named.values()]).fetchall()

    return run

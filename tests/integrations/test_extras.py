import pytest

from tests.support import finish, start_python


@pytest.mark.parametrize(
    ("module", "package", "command"),
    [
        ("openai_agents", "agents", 'pip install ".[openai-agents]"'),
        ("mcp", "mcp", 'pip install ".[mcp]"'),
        ("langgraph", "langchain", 'pip install ".[langgraph]"'),
        ("pydantic_ai", "pydantic_ai", 'pip install ".[pydantic-ai]"'),
        ("adk", "google", 'pip install ".[adk]"'),
        ("anthropic", "anthropic", 'pip install ".[anthropic]"'),
        ("metagpt", "metagpt", "metagpt==0.8.2"),
    ],
)
def test_a_missing_package_is_an_import_error_with_the_command(module, package, command):
    code = f"""
        import sys
        sys.modules["{package}"] = None
        try:
            import pgmemory.integrations.{module}
        except ImportError as error:
            print(error)
    """
    assert command in finish(start_python(code))


def test_the_mcp_command_says_so_in_one_line():
    code = """
        import sys
        sys.modules["mcp"] = None
        from pgmemory.cli import main
        main()
    """
    process = start_python(code, "mcp")
    out, err = process.communicate()
    assert (process.returncode, out, err.count("\n")) == (1, "", 1)
    assert 'pip install ".[mcp]"' in err

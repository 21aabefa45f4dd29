"""MetaGPT reads its settings, and opens a log file, when it is imported."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import pytest

_root = Path(tempfile.mkdtemp(prefix="metagpt-"))
atexit.register(shutil.rmtree, _root, ignore_errors=True)
(_root / "config").mkdir()
(_root / "config/config2.yaml").write_text("llm:\n  api_type: openai\n  api_key: unused\n  model: scripted\n")
os.environ["METAGPT_PROJECT_ROOT"] = str(_root)


@pytest.fixture(autouse=True)
def prompts(monkeypatch):
    """Every model is a scripted one, and this is what they were sent."""
    from tests.metagpt.scripted import ScriptedLLM

    monkeypatch.setattr("metagpt.context.create_llm_instance", ScriptedLLM)
    monkeypatch.setattr(ScriptedLLM, "prompts", [])
    return ScriptedLLM.prompts

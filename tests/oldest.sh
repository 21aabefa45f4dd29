#!/usr/bin/env bash
# Installs each extra alone, at the lower bounds in pyproject.toml, and runs its tests. As in: tests/oldest.sh serve ui
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A tests=(
    [adk]="tests/integrations/test_adk.py"
    [agent-framework]="tests/integrations/test_agent_framework.py"
    [anthropic]="tests/integrations/test_anthropic.py"
    [langgraph]="tests/integrations/test_langgraph.py"
    [llm]="tests/learning/test_llm.py"
    [mcp]="tests/integrations/test_mcp.py"
    [onnx]="tests/transfer tests/search/test_filter_hashes.py tests/store/test_queue.py tests/embedders/test_onnx.py"
    [openai-agents]="tests/integrations/test_openai_agents.py"
    [pydantic-ai]="tests/integrations/test_pydantic_ai.py"
    [serve]="tests/web/service/test_routes.py tests/web/service/test_agent.py tests/web/service/test_limits.py"
    [ui]="tests/web/dashboard/test_pages.py"
)
# What an extra's tests compare it with.
declare -A more=([langgraph]="langgraph-checkpoint-postgres langmem orjson" [ui]="playwright")

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 711 "$folder"
python3 -m venv "$folder/uv"
"$folder/uv/bin/pip" install --quiet --disable-pip-version-check uv
failed=()
(($#)) || set -- "${!tests[@]}"
for extra; do
    python="$folder/$extra/bin/python"
    "$folder/uv/bin/uv" venv --quiet --python python3 "$folder/$extra"
    "$folder/uv/bin/uv" pip install --quiet --python "$python" --resolution lowest-direct --editable ".[$extra]"
    "$folder/uv/bin/uv" pip install --quiet --python "$python" pytest pytest-timeout hypothesis ${more[$extra]:-}
    echo "== $extra"
    "$python" -m pytest -q --tb=short ${tests[$extra]} || failed+=("$extra")
done
((${#failed[@]} == 0)) || { echo "Failed: ${failed[*]}"; exit 1; }

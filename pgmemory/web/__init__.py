"""The HTTP service and the dashboard."""

from typing import Any

# For FastAPI, whose spans and log records would hold URLs and inputs.
NO_TELEMETRY: Any = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}

"""Agent libraries, with their default settings, on the default model and its built-in format."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.pypi import python_with

pytestmark = pytest.mark.full

PACKAGES = ["instructor==1.18.0", "pydantic-ai-slim[openai]==2.85.0"]
PACKAGES += ["langchain==1.7.1", "langchain-openai==1.8.11"]
NO_TRACING = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}


def test_they_get_their_answers_and_their_tools_are_called(nextok, serve):
    pulled = nextok("pull", "HuggingFaceTB/SmolLM2-360M-Instruct", status=None)
    if pulled.returncode != 0:
        pytest.skip(f"the default model is not to be had: {pulled.stderr[-300:]}")
    server = serve(model=pulled.stdout.strip())
    command = [
        python_with(*PACKAGES),
        Path(__file__).with_name("agent_clients.py"),
        server.url + "/v1",
    ]
    output = subprocess.run(
        command, env=os.environ | NO_TRACING, stdout=subprocess.PIPE, check=True
    )
    results = json.loads(output.stdout.splitlines()[-1])
    for name in ("with_instructor", "with_pydantic_ai"):
        assert results[name]["output"]["age"] == 25
        assert "Jason" in results[name]["output"]["name"]
    for name in ("with_pydantic_ai_tool", "with_langchain"):
        assert results[name]["asked"] == ["Paris"]
        assert "23" in results[name]["output"]

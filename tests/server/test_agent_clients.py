"""Clients and agent libraries, with their default settings, on the default model."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.pypi import python_with

pytestmark = pytest.mark.full

PACKAGES = ["openai==3.77.0", "openai-agents==0.30.0", "anthropic==2.25.0", "instructor==1.18.0"]
PACKAGES += ["pydantic-ai-slim[openai,anthropic]==2.85.0", "langchain==1.7.1"]
PACKAGES += ["langchain-openai==1.8.11", "langchain-anthropic==1.9.3"]
KEYS = {"OPENAI_API_KEY": "key", "ANTHROPIC_API_KEY": "key"}
NO_TRACING = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


def is_jason(person):
    return "Jason" in person["name"] and person["age"] == 25


def test_they_get_their_answers_and_their_tools_are_called(nextok, serve):
    pulled = nextok("pull", "HuggingFaceTB/SmolLM2-360M-Instruct", status=None)
    if pulled.returncode != 0:
        pytest.skip(f"the default model is not to be had: {pulled.stderr[-300:]}")
    server = serve("--api-key", "key", model=pulled.stdout.strip())
    command = [python_with(*PACKAGES), Path(__file__).with_name("agent_clients.py"), server.url]
    output = subprocess.run(
        command, env=os.environ | KEYS | NO_TRACING, stdout=subprocess.PIPE, check=True
    )
    results = json.loads(output.stdout.splitlines()[-1])
    assert is_jason(results["instructor"])
    assert len(results["clients"]) == 18
    for name, result in results["clients"].items():
        assert "error" not in result, f"{name}: {result['error']}"
        assert "Paris" in result["text"], name
        assert result["asked"] == ["Paris"], name
        assert "23" in result["weather"], name
        assert is_jason(result["person"]), name

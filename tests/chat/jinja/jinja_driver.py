"""Renders templates with nextok's engine and with transformers, for the tests to compare."""

import json
import subprocess
from dataclasses import dataclass


@dataclass
class Result:
    spans: list | None = None
    error: str | None = None

    @property
    def text(self):
        return None if self.spans is None else "".join(text for text, _ in self.spans)

    @property
    def own_text(self):
        """What the template wrote, with a NUL for each span of data."""
        return "".join("\0" if is_data else text for text, is_data in self.spans)

    @property
    def is_refusal(self):
        return self.error is not None and "is not supported" in self.error


def render_all(bin_dir, sources, cases):
    """For each source, the Result of each (trusted, data) case."""
    jobs = [{"source": source} for source in sources]
    jobs[0]["cases"] = [{"trusted": trusted, "data": data} for trusted, data in cases]
    lines = "".join(json.dumps(job) + "\n" for job in jobs).encode()
    program = bin_dir / "render_templates"
    output = subprocess.run([program], input=lines, stdout=subprocess.PIPE, check=True).stdout
    return [
        [Result(error=one) if isinstance(one, str) else Result(one) for one in json.loads(line)]
        for line in output.splitlines()
    ]


def reference(source, variables):
    """What transformers renders, or the exception that it raises."""
    from transformers.utils.chat_template_utils import _compile_jinja_template

    try:
        return _compile_jinja_template(source).render(**variables)
    except Exception as error:
        return error


def agree(result, expected):
    """The same text, or two errors; that of raise_exception() must have the same message."""
    if isinstance(expected, str):
        return result.text == expected
    is_raised = type(expected).__name__ == "TemplateError"
    message = " ".join(str(expected).split())[:200] if is_raised else ""
    return result.error is not None and message in " ".join(result.error.split())

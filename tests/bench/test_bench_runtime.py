import json

import pytest


@pytest.mark.parametrize("runtime", ["native", "llamacpp"])
def test_bench_runtime_times_each_shape_of_step(nextok, tiny_model, runtime):
    flags = ["-m", tiny_model, "--threads", 1, "--runtime", runtime, "--depth", 300]
    result = nextok("bench", "runtime", *flags, "--json")
    assert result.stderr.startswith(runtime)
    steps = {step["case"]: step for step in json.loads(result.stdout)}
    shapes = {name: (s["sequences"], s["tokens"], s["depth"]) for name, s in steps.items()}
    assert shapes["decode_deep"] == (1, 1, 300)
    assert shapes["verify_5"] == (1, 5, 100)
    assert steps["read_file"]["step_ms"] > 0
    assert 0 < steps["read_file"]["weight_bytes"] < tiny_model.stat().st_size
    assert shapes["prefill"] == (1, 512, 0)
    assert shapes["batch_8"] == (8, 1, 100)
    assert steps["batch_8"]["cache_bytes"] == 8 * steps["decode"]["cache_bytes"] > 0
    assert steps["batch_8"]["tokens_per_second"] == pytest.approx(
        8000 / steps["batch_8"]["step_ms"]
    )
    table = nextok("bench", "runtime", *flags).stdout
    assert [line.split()[0] for line in table.splitlines()[1:]] == list(steps)


def test_bench_runtime_takes_no_context(nextok, tiny_model):
    assert "--context" in nextok.refuses("bench", "runtime", "-m", tiny_model, "--context", 9)

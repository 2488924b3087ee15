"""The C++ checks that need the test model."""

import pytest


@pytest.mark.parametrize("kv", ["f32", "f16", "bf16", "affine8", "affine4"])
def test_logits_are_the_same_to_the_bit_on_any_route(check, kv):
    check(f"*.LogitsDoNotDependOnTheRoute/{kv}")


@pytest.mark.llamacpp
def test_perplexity_is_that_of_llama_cpp(check):
    check("Perplexity.*")

import sys

import pytest


@pytest.fixture(scope="session")
def load(bin_dir):
    """nextok.Tokenizer, from the build."""
    sys.path.insert(0, str(bin_dir.parent / "python"))
    import nextok

    return nextok.Tokenizer

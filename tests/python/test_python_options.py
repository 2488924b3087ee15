"""Each row of the tables of options reaches every front end, and the manual."""

import ctypes
import itertools
import re
import subprocess
from pathlib import Path

import pytest

import nextok
from nextok import _native
from support.tiny_models import make_checkpoint

PAGE = Path(__file__).parents[2] / "docs/reference/options.md"
NAMES = [row[0] for table in ("engine", "request") for row in _native.describe_settings()[table]]


def test_the_manual_lists_each_in_the_order_of_its_table():
    by_name = PAGE.read_text().split("## Autocomplete options")[0]
    tables = "".join(re.findall(r"\| Option \| Default (?:.+\n)+", by_name))
    rows = re.findall(r"^\| `(\w+)` \|", tables, re.MULTILINE)
    assert rows == NAMES, f"each option needs a row in {PAGE}, in the order of its C++ table"


@pytest.mark.parametrize(
    ("command", "lacks"), [("generate", "parallel"), ("chat", "parallel"), ("serve", "cache_scope")]
)
def test_each_is_a_flag(bin_dir, command, lacks):
    text = subprocess.check_output([bin_dir / "nextok", command, "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +--([a-z-]+)", text, re.MULTILINE)}
    assert set(NAMES) - flags == {lacks, "continue_final_message"}


def test_each_is_a_setting_in_c(bin_dir):
    class Info(ctypes.Structure):
        _fields_ = (("struct_size", ctypes.c_size_t), ("name", ctypes.c_char_p))

    setting_at = ctypes.CDLL(str(next(bin_dir.parent.glob("lib/libnextok.*")))).nextok_setting_at
    setting_at.restype = ctypes.POINTER(Info)
    infos = itertools.takewhile(bool, (setting_at(ctypes.c_size_t(i)) for i in itertools.count()))
    assert set(NAMES) - {info.contents.name.decode() for info in infos} == set()


def test_a_path_is_not_taken_for_a_templates_source(checkpoint):
    with pytest.raises(nextok.SettingError, match="chat_template must be a string"):
        nextok.Engine(checkpoint, chat_template=Path("template.jinja"))


def test_kv_rotate_takes_effect_or_warns(tmp_path):
    checkpoint = make_checkpoint(tmp_path, head_dim=32)

    def logprob(**options):
        engine = nextok.Engine(checkpoint, threads=1, **options)
        return engine.generate(
            "Hi", max_tokens=4, seed=1, logprob_level="summary"
        ).logprobs.raw.mean

    assert logprob(kv="affine4") != logprob(kv="affine4", kv_rotate=False)
    with pytest.warns(nextok.NextokWarning, match="kv_rotate has no effect"):
        assert logprob(kv_rotate=False) == logprob()

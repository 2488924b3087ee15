"""`nextok bench` starts the program nextok-bench, which lies beside the command."""

import shutil


def test_both_ways_to_start_it_give_the_same_help(nextok, program):
    text = nextok("bench", "kv", "--help").stdout
    assert "nextok bench kv [OPTIONS]" in text
    assert program("nextok-bench")("kv", "--help").stdout == text
    assert nextok("--help", "bench", "kv").stdout == text
    assert "Measure speed on this machine" in nextok("--help").stdout


def test_a_bad_line_is_refused_as_by_the_command(nextok):
    assert "subcommand is required" in nextok.refuses("bench")
    assert "-help is not a flag" in nextok.refuses("bench", "kv", "-help")


def test_bench_is_a_plain_word_after_another_subcommand(nextok):
    assert "absent.gguf" in nextok.refuses("generate", "bench", "-m", "absent.gguf")


def test_a_link_to_the_command_finds_it(nextok, program, tmp_path):
    (tmp_path / "link").symlink_to(nextok.path)
    assert "sampler" in program(tmp_path / "link")("bench", "--help").stdout


def test_the_command_says_where_it_is_missing(nextok, program, tmp_path):
    alone = program(shutil.copy(nextok.path, tmp_path))
    result = alone("bench", "sampler", status=1)
    assert f"{tmp_path.resolve()}/nextok-bench cannot be started: No such file" in result.stderr
    assert result.stdout == ""

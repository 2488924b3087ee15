"""Each way to get nextok as a package, used from outside the checkout."""

import json
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PICKS = "2 5 4 2 \n"
GENERATE = ("generate", "Name a colour.", "--seed", 7, "--temperature", 1, "--max-tokens", 8)


@pytest.fixture(scope="module")
def installed(run, bin_dir, tmp_path_factory):
    """Moved afterwards, so that nothing may hold the path that it was installed to."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", bin_dir.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def text_from(run, command, model):
    return json.loads(run(command, *GENERATE, "-m", model, "--json"))["text"]


def ask_for(project, component, source):
    """Changes the example project to use another component."""
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("sampling", component).replace("pick_one", source))
    return project


def compile_with_pkg_config(run, compiler, source, package, prefixes):
    path = ":".join(str(folder) for prefix in prefixes for folder in prefix.glob("lib*/pkgconfig"))
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=path))
    run_paths = [f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L")]
    run(*compiler.split(), source, *flags, *run_paths, "-o", source.with_suffix(""))
    return source.with_suffix("")


def test_the_installed_command_generates(run, installed, nextok, real_model):
    text = text_from(run, installed / "bin/nextok", real_model)
    assert text == text_from(run, nextok.path, real_model) != ""


def test_the_installed_command_loads_nothing_from_the_checkout(
    run, installed, real_model, runtimes, tmp_path
):
    # With a prompt of this length, llama.cpp calls a BLAS that loads its parts as it runs.
    for runtime in runtimes:
        flags = ["-m", real_model, "--runtime", runtime, "--max-tokens", 2]
        log = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": tmp_path / runtime}
        run(installed / "bin/nextok", "generate", "word " * 64, *flags, **log)
        loaded = "".join(file.read_text() for file in tmp_path.glob(f"{runtime}.*"))
        assert "libpcre2" in loaded
        assert str(ROOT) not in loaded


def test_the_tokenizer_is_found_and_needs_no_llama_cpp(
    run, build_app, examples, installed, dependencies, real_checkpoint
):
    project = ask_for(examples / "installed", "tokenizer", "token_ids")
    program = build_app(project, [installed, dependencies], "-DCMAKE_DISABLE_FIND_PACKAGE_llama=ON")
    assert run(program, real_checkpoint, "Hello, world") == "19556 28 905 \nHello, world\n"


def test_the_grammar_library_is_found_and_needs_no_engine(
    run, build_app, examples, installed, dependencies
):
    project = ask_for(examples / "installed", "grammar", "masks")
    unneeded = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ["llama", "simdjson", "CURL"]]
    assert run(build_app(project, [installed, dependencies], *unneeded)).splitlines() == [
        "After [ may come ] true false",
        "After true may come ] ,",
        "After , may come false",
        "After false may come ]",
        "After ] may come </s>",
    ]


def test_the_installed_command_finds_its_benchmarks(run, installed):
    assert "sampler" in run(installed / "bin/nextok", "bench", "--help")


def test_every_installed_header_has_the_projects_name(installed):
    """A prefix is shared, so a bare module.modulemap would replace another package's."""
    assert {each.name for each in (installed / "include").iterdir()} == {
        "CNextok",
        "nextok",
        "nextok.h",
    }


def test_the_sampler_is_found_with_highway_alone(
    run, build_app, examples, installed, highway_alone
):
    assert run(build_app(examples / "installed", [installed, highway_alone])) == PICKS


@pytest.mark.parametrize("component", ["engine", pytest.param("nextok", marks=pytest.mark.full)])
def test_the_engine_is_found(
    run, build_app, examples, installed, dependencies, real_model, component
):
    project = ask_for(examples / "installed", component, "keystrokes")
    assert "Franc[e" in run(build_app(project, [installed, dependencies]), real_model)


def test_an_unknown_component_is_named(build_app, examples, installed):
    with pytest.raises(AssertionError, match=r"no component smapling; this\s+build\s+has"):
        build_app(ask_for(examples / "installed", "smapling", "pick_one"), [installed])


def test_pkg_config_serves_c_and_cpp(run, examples, installed, dependencies):
    for compiler, source, package in [
        ("cc", "pick_in_c.c", "nextok"),
        ("c++ -std=c++20", "pick_one.cpp", "nextok-decode"),
    ]:
        prefixes = [installed, dependencies]
        program = compile_with_pkg_config(run, compiler, examples / source, package, prefixes)
        assert run(program) == PICKS


def test_the_recipe_has_the_projects_version_and_pins():
    recipe = (ROOT / "packaging/recipe.yaml").read_text()
    version = re.search(r"nextok VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert f"version: {version}\n" in recipe
    pins = dict(re.findall(r"- (\S+?)=([\d.]+)", (ROOT / "environment.yml").read_text()))
    wanted = dict(re.findall(r"- (\S+) ([\d.]+)\.\*", recipe))
    assert "libhwy" in wanted
    assert wanted.items() <= pins.items()


@pytest.mark.full
def test_fetch_content_builds_the_core_with_highway_alone(run, build_app, examples, highway_alone):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    options = (f"-DNEXTOK_URL={ROOT.as_uri()}", f"-DNEXTOK_COMMIT={commit}")
    program = build_app(examples / "fetched", [highway_alone], *options, "-DCMAKE_UNITY_BUILD=ON")
    assert run(program).endswith("stop_string\n")


@pytest.mark.full
def test_the_conda_package(run, build_app, examples, nextok, real_model, tmp_path):
    channel, prefix = tmp_path / "channel", tmp_path / "environment"
    run(ROOT / "packaging/build-conda", channel, prefix)
    assert text_from(run, prefix / "bin/nextok", real_model) == text_from(
        run, nextok.path, real_model
    )
    assert run(build_app(examples / "installed", [prefix])) == PICKS
    source = examples / "pick_in_c.c"
    assert run(compile_with_pkg_config(run, "cc", source, "nextok", [prefix])) == PICKS

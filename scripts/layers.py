"""The layers, what each may use, and which layer or library a file or a name belongs to."""

import re
from pathlib import PurePath

# A layer may use those named beside it, and what they use. Every layer may use EVERYWHERE.
MAY_USE: dict[str, set[str]] = {
    # Any layer may include a file of base, but only if it may use the libraries of that file.
    "base": {"Highway", "fmt", "iconv", "xxHash"},
    "sampling": {"Highway", "CUDA"},
    "decode": {"sampling"},
    "kv": {"Highway"},
    "json": {"decode", "nlohmann_json"},
    "llama_sampler": {"sampling", "llama.cpp"},
    "gguf": set(),
    "tokenizer": {"gguf", "json", "PCRE2", "simdjson", "utf8proc"},
    "model": {"tokenizer", "curl", "OpenSSL"},
    "runtime": {"model", "kv", "llama.cpp"},
    "grammar": {"json"},
    "chat": {"grammar", "utf8proc"},
    "engine": {"llama_sampler", "runtime", "chat"},
    "server": {"engine", "Boost"},
    "nextok": {"server"},  # The target and the header that re-export the libraries.
    "cli": {"nextok", "CLI11", "libedit"},
    "bench": {"cli"},
    "bindings": {"nextok", "nanobind"},
    "examples": {"bindings"},
}
EVERYWHERE = {"base", "Threads"}
CORE = {"base", "sampling", "decode", "kv"}
OUTSIDE_THE_CORE = {"fmt", "iconv", "xxHash"}
TESTS = "tests"
# These include only public headers, each other's and those of base. That proves that a user could
# build them.
FRONT_ENDS = {"server", "cli", "bindings", "examples"}
# The folders of src that a build without llama.cpp leaves out.
LLAMA_CPP_FOLDERS = ("src/runtime/llamacpp/", "src/llama_sampler/")

# Each library, with patterns for its CMake targets and for its headers.
LIBRARIES = {
    "Boost": (r"Boost::.+", r"boost/.+"),
    "CLI11": (r"CLI11::.+", r"CLI/.+"),
    "CUDA": (r"CUDA::.+", r"cuda\w*\.h|(cub|cuda|thrust)/.+"),
    "GoogleTest": (r"GTest::.+", r"(gtest|gmock)/.+"),
    "Highway": (r"hwy::.+", r"hwy/.+"),
    "OpenSSL": (r"OpenSSL::.+", r"openssl/.+"),
    "PCRE2": (r"PCRE2::.+", r"pcre2\.h"),
    "Threads": (r"Threads::Threads", r"pthread\.h"),
    "curl": (r"CURL::.+", r"curl/.+"),
    "fmt": (r"fmt::.+", r"fmt/.+"),
    "iconv": (r"Iconv::.+", r"iconv\.h"),
    "libedit": (r"Editline::.+", r"histedit\.h"),
    "llama.cpp": (r"llama|ggml::.+", r"(llama|ggml|gguf)[\w-]*\.h"),
    "nanobind": (r"nanobind-.+|Python::.+", r"nanobind/.+"),
    "nlohmann_json": (r"nlohmann_json::.+", r"nlohmann/.+"),
    "simdjson": (r"simdjson::.+", r"simdjson\.h"),
    "utf8proc": (r"utf8proc::.+", r"utf8proc\.h"),
    "xxHash": (r"xxHash::.+", r"xxhash\.h"),
}

# The headers of C, C++, the OS and the compiler. Any other that the checkout lacks is a library's.
SYSTEM_HEADER = re.compile(
    r"[a-z_]+|(arpa|linux|mach|mach-o|netinet|sys)/\w+\.h|(\w*intrin|arm_\w+|cpuid|std\w+)\.h"
    r"|(assert|ctype|dirent|dlfcn|errno|fcntl|fenv|float|inttypes|limits|locale|malloc|math|netdb"
    r"|poll|pwd|sched|signal|spawn|string|strings|termios|time|unistd|wchar)\.h"
)


def allowed_for(layer: str) -> set[str]:
    reached = {layer} | EVERYWHERE | (set() if layer in CORE else OUTSIDE_THE_CORE)
    for used in MAY_USE[layer]:
        reached |= allowed_for(used) if used in MAY_USE else {used}
    return reached


def layer_of(path: PurePath) -> str:
    """The layer of a file named from the root, which need not be one of MAY_USE."""
    match path.parts:
        case ("src", layer, _, *_) | ("include", "nextok", layer, _, *_):
            return layer
        case ("include", "nextok", _):
            return path.stem if path.stem in MAY_USE else "base"
        case ("src", "CMakeLists.txt"):
            return "nextok"
        case ("bench" | "bindings" | "examples" | "tests" as folder, _, *_):
            return folder
    return f"{path.parent}/"


def library_of_target(name: str) -> str:
    found = (library for library, (targets, _) in LIBRARIES.items() if re.fullmatch(targets, name))
    return next(found, f"the unlisted library {name}")


def library_of_header(name: str) -> str | None:
    """None for a header of the system."""
    for library, (_, headers) in LIBRARIES.items():
        if re.fullmatch(headers, name):
            return library
    return None if SYSTEM_HEADER.fullmatch(name) else f"the unlisted library of {name}"

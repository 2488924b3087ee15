#pragma once

#include <array>
#include <string_view>

// llama.cpp's spellings of our flags. One works in each subcommand that has the flag it stands for.
// They are not given to CLI11, which would read -np as -n with the value p.
namespace nextok::cli {

struct Alias {
  std::string_view name;
  std::string_view flag;
};

inline constexpr auto kAliases = std::to_array<Alias>({
    {"-a", "--alias"},
    {"-c", "--context"},
    {"--ctx-size", "--context"},
    {"--chat-template-file", "--chat-template"},
    {"-f", "--prompt-file"},
    {"--file", "--prompt-file"},
    {"--grammar-file", "--grammar"},
    {"-hf", "--model"},
    {"-hfr", "--model"},
    {"--hf-repo", "--model"},
    {"-j", "--json-schema"},
    {"-jf", "--json-schema"},
    {"--json-schema-file", "--json-schema"},
    {"-n", "--max-tokens"},
    {"--predict", "--max-tokens"},
    {"--n-predict", "--max-tokens"},
    {"-ngl", "--gpu-layers"},
    {"--n-gpu-layers", "--gpu-layers"},
    {"-np", "--parallel"},
    {"-p", "--prompt"},
    {"--repeat-last-n", "--repetition-window"},
    {"-s", "--seed"},
    {"-sys", "--system"},
    {"--system-prompt", "--system"},
    {"-t", "--threads"},
    {"--temp", "--temperature"},
    {"--typical", "--typical-p"},
});

// A value with a meaning of its own in llama.cpp, which it keeps after an alias.
struct AliasValue {
  std::string_view flag;
  std::string_view value;
  std::string_view argument;  // In place of the flag and the value. Empty for our default.
};

inline constexpr auto kAliasValues = std::to_array<AliasValue>({
    {"--context", "0", "--full-context"},
    {"--gpu-layers", "all", "--gpu-layers=-1"},
    {"--gpu-layers", "auto", ""},
    {"--parallel", "-1", ""},
    {"--seed", "-1", ""},
    {"--threads", "-1", ""},
});

}  // namespace nextok::cli

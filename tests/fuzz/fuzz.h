#pragma once

// A fuzzer is one file that defines seeds() and run(). main.cpp connects them to libFuzzer.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace nextok::fuzz {

// Small valid inputs, from which the mutations start. run() must accept each of them.
std::vector<std::string> seeds();

// It refuses an input by throwing nextok::Error. Any other exception is a finding.
void run(std::string_view input);

// Whether run() returns.
bool accepts(std::string_view input);

// Reports a finding unless the property holds.
void require(bool holds, std::string_view property);

// The path of a file in a folder that lasts as long as the process.
std::filesystem::path scratch_file(const std::string& name);

// Replaces such a file, and returns its path.
std::filesystem::path write_scratch_file(const std::string& name, std::string_view bytes);

std::string read_file(const std::filesystem::path& path);

}  // namespace nextok::fuzz

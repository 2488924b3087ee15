#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "bench/timing.h"

namespace nextok::bench {

// Median microseconds from a row of logits to an accepted token.
struct PlugInTiming {
  std::string name;
  std::string rows;
  std::size_t vocabulary = 0;
  double array = 0;  // llama.cpp's array of candidates alone, which the next two include.
  double stock = 0;
  double plug_in = 0;
  double direct = 0;
};

// On made-up rows, with a copy of the loop by which llama_sampler_sample builds its array.
std::vector<PlugInTiming> time_plug_in(const Progress& progress);

// On a model's rows, through llama_sampler_sample itself.
std::vector<PlugInTiming> time_plug_in(const std::filesystem::path& gguf, const Progress& progress);

}  // namespace nextok::bench

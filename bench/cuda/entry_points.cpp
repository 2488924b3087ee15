// Lets against_torch.py call CudaSampler on PyTorch's tensors and streams.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include "nextok/sampling/cuda.h"

namespace {

std::unique_ptr<nextok::CudaSampler> sampler;

// Null, or the message of what the call threw.
template <class Call>
const char* failure_of(const Call& call) {
  static std::string message;
  try {
    call();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" const char* bench_start(nextok::CudaStream stream, std::size_t rows,
                                   std::size_t vocabulary, std::size_t history, double temperature,
                                   std::int64_t top_k, double top_p) {
  return failure_of([&] {
    sampler = std::make_unique<nextok::CudaSampler>(
        nextok::CudaCapacity{.sequences = rows, .vocabulary = vocabulary, .history = history});
    for (std::size_t row = 0; row < rows; ++row) {
      sampler->start(stream, row,
                     {.temperature = temperature, .top_k = top_k, .top_p = top_p, .seed = row});
    }
  });
}

extern "C" const char* bench_pick(nextok::CudaStream stream, const float* logits, std::size_t rows,
                                  nextok::Token* tokens, nextok::CudaStatus* statuses) {
  return failure_of([&] {
    sampler->pick(stream, {.data = logits, .rows = rows}, {.tokens = tokens, .statuses = statuses});
  });
}

extern "C" void bench_stop() { sampler.reset(); }

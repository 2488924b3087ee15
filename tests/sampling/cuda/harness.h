#pragma once

// What the checks share. They run in the emulator and on a GPU machine, which may lack GoogleTest,
// so they fail by throwing.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "nextok/sampling/cuda.h"
#include "sampling/cuda/runtime.h"

namespace nextok::test {

struct CudaCheck {
  std::string_view name;
  // The number of seeded cases is in proportion to `effort`, which is 1 or more.
  void (*run)(std::uint64_t effort);
};

std::vector<CudaCheck> parity_checks();
std::vector<CudaCheck> sequence_checks();
std::vector<CudaCheck> error_checks();
std::vector<CudaCheck> logprob_checks();
std::vector<CudaCheck> all_cuda_checks();

void require(bool holds, const std::string& what);
void require_equal(std::int64_t actual, std::int64_t expected, const std::string& what);
void require_equal(CudaStatus actual, CudaStatus expected, const std::string& what);

// Requires an Expected whose message holds `part`.
template <class Expected, class Call>
void require_refusal(std::string_view part, const Call& call) {
  std::string message = "nothing was thrown";
  try {
    call();
  } catch (const Expected& error) {
    message = error.what();
  }
  require(message.find(part) != std::string::npos,
          "expected '" + std::string(part) + "', but: " + message);
}

// One that does not wait for the default stream, so that work sent there by mistake shows.
CudaStream test_stream();

void upload(void* device, const void* host, std::size_t bytes);
void download(void* host, const void* device, std::size_t bytes);

template <class Item>
std::vector<Item> read_device(const Item* items, std::size_t count) {
  std::vector<Item> copy(count);
  download(copy.data(), items, count * sizeof(Item));
  return copy;
}

// Exactly as long as asked, so that a sanitizer sees any access past its end. Null if empty.
template <class Item>
class DeviceArray {
 public:
  explicit DeviceArray(std::size_t size)
      : memory_(size == 0 ? nullptr : sampling::cuda::allocate(size * sizeof(Item))), size_(size) {}
  explicit DeviceArray(const std::vector<Item>& items) : DeviceArray(items.size()) { write(items); }

  [[nodiscard]] Item* data() const { return static_cast<Item*>(memory_.get()); }
  [[nodiscard]] std::vector<Item> read() const { return read_device(data(), size_); }
  void write(const std::vector<Item>& items) const {
    upload(data(), items.data(), items.size() * sizeof(Item));
  }

 private:
  sampling::cuda::DeviceMemory memory_;
  std::size_t size_;
};

// Rows of one type and size, `padding` logits apart. Padding is NaN, so reading it fails the row.
class DeviceRows {
 public:
  explicit DeviceRows(const std::vector<Logits>& rows, std::size_t padding = 0);

  [[nodiscard]] const CudaLogits& logits() const { return logits_; }

 private:
  DeviceArray<char> bytes_;
  CudaLogits logits_;
};

struct Picked {
  Token token = -1;
  CudaStatus status = CudaStatus::ok;
};

// Fills in the request's outputs, picks, and waits.
std::vector<Picked> pick_now(CudaSampler& sampler, const DeviceRows& rows, CudaPick request = {});

// The settings with those that CUDA refuses put back to their defaults.
SamplingSettings implemented_part(SamplingSettings settings);

// What the scalar reference picks after `reply`, at that position.
Token reference_pick(const SamplingSettings& settings, Logits logits, std::span<const Token> prompt,
                     std::span<const Token> reply);

}  // namespace nextok::test

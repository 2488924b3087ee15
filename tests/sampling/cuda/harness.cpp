#include "sampling/cuda/harness.h"

#include <cstring>
#include <variant>

#include "sampling/cuda/params.h"
#include "sampling/reference.h"

namespace nextok::test {
namespace {

using sampling::cuda::check;

std::vector<char> padded_bytes(const std::vector<Logits>& rows, std::size_t padding) {
  const std::size_t width = rows[0].type() == LogitType::f32 ? 4 : 2;
  const std::size_t stride = (rows[0].size() + padding) * width;
  std::vector<char> bytes(rows.size() * stride - padding * width, static_cast<char>(0xFF));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(&bytes[i * stride], rows[i].data(), rows[i].size() * width);
  }
  return bytes;
}

void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  if (bytes != 0) {
    check(cudaMemcpyAsync(to, from, bytes, kind, test_stream()), "copy");
    check(cudaStreamSynchronize(test_stream()), "finish the stream's work");
  }
}

}  // namespace

std::vector<CudaCheck> all_cuda_checks() {
  std::vector<CudaCheck> all;
  for (const auto& some : {parity_checks(), sequence_checks(), error_checks(), logprob_checks()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

void require(bool holds, const std::string& what) {
  if (!holds) {
    throw std::logic_error(what);
  }
}

void require_equal(std::int64_t actual, std::int64_t expected, const std::string& what) {
  require(actual == expected,
          what + ": got " + std::to_string(actual) + ", expected " + std::to_string(expected));
}

void require_equal(CudaStatus actual, CudaStatus expected, const std::string& what) {
  require(actual == expected, what + ": got '" + std::string(to_string(actual)) + "', expected '" +
                                  std::string(to_string(expected)) + "'");
}

CudaStream test_stream() {
  static cudaStream_t stream = nullptr;
  if (stream == nullptr) {
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  }
  return stream;
}

void upload(void* device, const void* host, std::size_t bytes) {
  copy(device, host, bytes, cudaMemcpyHostToDevice);
}

void download(void* host, const void* device, std::size_t bytes) {
  copy(host, device, bytes, cudaMemcpyDeviceToHost);
}

DeviceRows::DeviceRows(const std::vector<Logits>& rows, std::size_t padding)
    : bytes_(padded_bytes(rows, padding)),
      logits_({.data = bytes_.data(),
               .type = rows[0].type(),
               .rows = rows.size(),
               .stride = padding == 0 ? 0 : rows[0].size() + padding}) {}

std::vector<Picked> pick_now(CudaSampler& sampler, const DeviceRows& rows, CudaPick request) {
  const std::size_t count = rows.logits().rows;
  const DeviceArray<Token> tokens(count);
  const DeviceArray<CudaStatus> statuses(count);
  request.tokens = tokens.data();
  request.statuses = statuses.data();
  sampler.pick(test_stream(), rows.logits(), request);
  const std::vector<CudaStatus> outcomes = statuses.read();
  std::vector<Picked> picks;
  for (const Token token : tokens.read()) {
    picks.push_back({.token = token, .status = outcomes[picks.size()]});
  }
  return picks;
}

SamplingSettings implemented_part(SamplingSettings settings) {
  const SamplingSettings defaults;
  for (const auto& setting : sampling_settings()) {
    if (!sampling::cuda::is_implemented(setting.name)) {
      std::visit([&](auto field) { settings.*field = defaults.*field; }, setting.field);
    }
  }
  return settings;
}

Token reference_pick(const SamplingSettings& settings, Logits logits, std::span<const Token> prompt,
                     std::span<const Token> reply) {
  const sampling::Chain chain(settings);
  const auto position = static_cast<std::uint32_t>(prompt.size() + reply.size());
  return sampling::reference::draw(chain,
                                   sampling::reference::survivors(chain, logits, {}, prompt, reply),
                                   {.seed = chain.seed, .position = position});
}

}  // namespace nextok::test

#include <cuda_runtime.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.

struct CUstream_st {};

struct CUgraph_st {
  std::vector<std::function<cudaError_t()>> launches;
};

namespace {

std::string last_error;
std::set<const void*> loaded_kernels;
cudaStream_t captured_stream = nullptr;
std::unique_ptr<CUgraph_st> capture;

cudaError_t fail(std::string message) {
  last_error = std::move(message);
  return cudaErrorUnknown;
}

template <class Call>
cudaError_t outside_capture(std::string_view name, Call call) {
  if (capture) {
    return fail(std::string(name) + " while a stream is being captured");
  }
  call();
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t /*error*/) { return last_error.c_str(); }

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = nextok::emulator::multiprocessors;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return outside_capture("cudaMalloc", [&] {
    *memory = ::operator new(bytes);
    nextok::emulator::fill_with_junk(*memory, bytes);
  });
}

cudaError_t cudaFree(void* memory) {
  return outside_capture("cudaFree", [&] { ::operator delete(memory); });
}

cudaError_t cudaMemset(void* memory, int value, std::size_t bytes) {
  return outside_capture("cudaMemset", [&] { std::memset(memory, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t /*stream*/) {
  return outside_capture("cudaMemcpyAsync", [&] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  return outside_capture("cudaStreamSynchronize", [] {});
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (stream == captured_stream) {
    capture.reset();
  }
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return outside_capture("cudaStreamBeginCapture", [&] {
    captured_stream = stream;
    capture = std::make_unique<CUgraph_st>();
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  *graph = capture.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraph_st(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t /*stream*/) {
  for (const auto& launch : executable->launches) {
    if (const cudaError_t result = launch(); result != cudaSuccess) {
      return result;
    }
  }
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming)

cudaError_t mark_loaded(const void* entry) {
  return outside_capture("loading a kernel", [&] { loaded_kernels.insert(entry); });
}

cudaError_t submit_kernel(const cudaLaunchConfig_t& config, const void* entry,
                          std::function<void()> kernel) {
  if (!loaded_kernels.contains(entry)) {
    return fail("a launch that would have to load its kernel");
  }
  const auto launch = [config, kernel = std::move(kernel)] {
    std::string fault =
        nextok::emulator::run({config.gridDim.x, config.gridDim.y}, config.blockDim.x, kernel);
    return fault.empty() ? cudaSuccess : fail(std::move(fault));
  };
  if (!capture) {
    return launch();
  }
  if (config.stream != captured_stream) {
    return fail("a launch on another stream than the one being captured");
  }
  capture->launches.emplace_back(launch);
  return cudaSuccess;
}

#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "runtime/llamacpp/llamacpp.h"

#define SKIP_WITHOUT_LLAMA_CPP()                  \
  if (!nextok::runtime::llamacpp::is_built()) {   \
    GTEST_SKIP() << "the build has no llama.cpp"; \
  }

namespace nextok::test {

// The runtimes that the build has.
inline std::vector<std::string> built_runtimes() {
  if (runtime::llamacpp::is_built()) {
    return {"native", "llamacpp"};
  }
  return {"native"};
}

}  // namespace nextok::test

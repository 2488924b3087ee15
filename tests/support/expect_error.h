#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

namespace nextok::test {

// Succeeds if `call` throws an Expected whose message holds every one of `parts`.
template <class Expected, class Call>
testing::AssertionResult throws(const Call& call, std::initializer_list<std::string_view> parts) {
  try {
    static_cast<void>(call());
  } catch (const Expected& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) == std::string_view::npos) {
        return testing::AssertionFailure() << "'" << error.what() << "' lacks '" << part << "'";
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace nextok::test

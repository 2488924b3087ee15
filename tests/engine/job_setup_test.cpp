#include <gtest/gtest.h>

#include <string>

#include "engine/fake_model.h"
#include "nextok/error.h"

namespace nextok::test {
namespace {

std::string field_at_fault(const Request& request, std::size_t choices = 1) {
  try {
    fake_engine({.context = 64}).generate(request, choices);
  } catch (const InputError& error) {
    return std::string(error.field());
  }
  return "no error";
}

TEST(JobSetup, ARefusalNamesTheFieldAtFault) {
  EXPECT_EQ(field_at_fault({}), "prompt");
  EXPECT_EQ(field_at_fault({.prompt = {-1}}), "prompt");
  EXPECT_EQ(field_at_fault({.prompt = std::vector<Token>(64, 1)}), "prompt");
  EXPECT_EQ(field_at_fault({.prompt = {1}, .keep_start = 1}), "keep_start");
  EXPECT_EQ(field_at_fault({.prompt = {1}, .prompt_logprobs = 21}), "prompt_logprobs");
  EXPECT_EQ(field_at_fault({.prompt = {1}, .draft = DraftOptions{.source = DraftSource::model}}),
            "draft");
  EXPECT_EQ(field_at_fault({.prompt = {1}}, 0), "choices");
}

}  // namespace
}  // namespace nextok::test

// The input is a text, for a byte-level tokenizer under each splitting rule and for SentencePiece.

#include <map>

#include "fuzz/fuzz.h"
#include "tokenizer/runs.h"

namespace nextok::fuzz {
namespace {

std::vector<tokenizer::Pipeline> make_tokenizers() {
  std::map<const tokenizer::SplitRule*, std::string> names;
  for (const tokenizer::NamedRule& named : tokenizer::named_rules()) {
    names.emplace(named.rule, named.name);
  }
  std::vector<tokenizer::Pipeline> all;
  all.push_back(test::tokenizer_of(test::with_a_space_token()));
  for (const auto& entry : names) {
    all.push_back(test::merging_runs().tokenizer({{"tokenizer.ggml.pre", entry.second}}));
  }
  return all;
}

}  // namespace

std::vector<std::string> seeds() {
  return {"It's 777 zzzz,\n\n  ZZ ab!<|endoftext|> <think></s>", "e\u0301 \u8A9E\u3002\u2581\xFF"};
}

void run(std::string_view input) {
  static const std::vector<tokenizer::Pipeline> tokenizers = make_tokenizers();
  for (const tokenizer::Pipeline& tokenizer : tokenizers) {
    static_cast<void>(tokenizer.encode(input, {.parse_special = true}));
    const std::vector<Token> tokens = tokenizer.encode(input);
    require(std::ranges::none_of(tokens, [&](Token token) { return tokenizer.is_marker(token); }),
            "plain text gives no marker");
    const std::string normal = tokenizer.normalize(input);
    require(tokenizer.decode(tokens) == base::to_utf8(normal), "the tokens spell the text");
    for (std::size_t at = normal.size() / 2; at < normal.size(); ++at) {
      if (tokenizer.can_cut(normal, at)) {
        std::vector<Token> parts = tokenizer.encode(normal.substr(0, at));
        std::ranges::copy(tokenizer.encode(normal.substr(at), {.starts_text = false}),
                          std::back_inserter(parts));
        require(parts == tokens, "a cut changes no token");
        break;
      }
    }
  }
}

}  // namespace nextok::fuzz

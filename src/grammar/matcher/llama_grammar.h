#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nextok/token.h"

struct llama_model;
struct llama_sampler;  // NOLINT(readability-identifier-naming)

namespace nextok::grammar {

// llama.cpp's grammar sampler, which is advanced to each text that it is asked about. It cannot
// step back, so a rollback clones an earlier one.
class LlamaGrammar {
 public:
  // `gbnf` is from a checked CompiledGrammar.
  LlamaGrammar(const llama_model& model, const std::string& gbnf);

  // Erases the candidates that cannot follow `text`, which the grammar must allow.
  void filter(std::span<const Token> text, std::vector<Token>& candidates);

 private:
  struct Free {
    void operator()(llama_sampler* sampler) const;
  };

  struct Position {
    std::unique_ptr<llama_sampler, Free> sampler;
    std::vector<Token> text;

    [[nodiscard]] bool is_prefix_of(std::span<const Token> longer) const;
    [[nodiscard]] Position clone() const;
    void advance(std::span<const Token> longer);
  };

  Position start_;
  Position checkpoint_;  // A little before the last rollback.
  Position head_;
};

}  // namespace nextok::grammar

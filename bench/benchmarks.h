#pragma once

#include "cli/flags/parser.h"

// A benchmark is one source file, with a struct of its arguments, a run() that measures and prints,
// and an add_ function that declares its subcommand. main.cpp lists those functions.
namespace nextok::bench {

// Gives a benchmark's subcommand the flag --json. The result is what run() is called with.
template <class Arguments>
Arguments& bind_benchmark(cli::Command& command) {
  auto& out = command.bind<Arguments>();
  command.toggle("--json", out.json, "Print JSON instead of a table");
  return out;
}

void add_sampler(cli::Command& bench);    // sampling/sampler.cpp
void add_llama(cli::Command& bench);      // sampling/llama_plug_in.cpp
void add_decode(cli::Command& bench);     // decode/decode.cpp
void add_tokenizer(cli::Command& bench);  // tokenizer/tokenizer.cpp
void add_runtime(cli::Command& bench);    // runtime/steps.cpp
void add_kv(cli::Command& bench);         // kv/kv.cpp
void add_complete(cli::Command& bench);   // engine/complete.cpp
void add_engine(cli::Command& bench);     // engine/clients.cpp
void add_grammar(cli::Command& bench);    // engine/grammar.cpp
void add_phrases(cli::Command& bench);    // engine/phrases.cpp

}  // namespace nextok::bench

#include "cli/flags/benchmarks.h"

#include <fmt/format.h>

#include "cli/flags/shared.h"

namespace nextok::cli {
namespace {

// The arguments of a new benchmark, which has --json.
template <class Arguments>
Arguments& bind_benchmark(Command& command) {
  auto& out = command.bind<Arguments>();
  command.toggle("--json", out.json, "Print JSON instead of a table");
  return out;
}

void add_bench_runtime(Command& bench) {
  Command command = bench.subcommand("runtime", "Time a model's steps of each shape");
  auto& out = bind_benchmark<BenchRuntimeArguments>(command);
  command.integer("--depth", out.depth, 1, kAnyInteger,
                  "Tokens before the step of decode_deep [default 4000]");
  add_model(command, out.model);
  command.remove("--context");  // Each case has its own.
}

void add_bench_kv(Command& bench) {
  Command command = bench.subcommand("kv", "What each cache type costs on a model and a text");
  auto& out = bind_benchmark<BenchKvArguments>(command);
  command.text("--text", out.text, "FILE", "The text to predict; - is standard input").require();
  command.integer("--tokens", out.tokens, 1, kAnyInteger,
                  fmt::format("The most tokens to predict [default {}]", kBenchKvTokens));
  add_model(command, out.model);
  command.remove("--kv");
  command.remove("--gpu-layers");  // Each type would copy the weights.
  command.describe("--runtime", "Whose cache types to measure [default auto: both]");
  command.describe(
      "--context",
      fmt::format("Tokens in each window of the text [default {}, within the model's limit]",
                  kBenchKvTokens));
}

void add_bench_complete(Command& bench) {
  Command command =
      bench.subcommand("complete", "Autocomplete: words finished, and the wait for each key");
  auto& out = bind_benchmark<BenchCompleteArguments>(command);
  command.text("--text", out.text, "FILE", "Ordinary prose").require();
  command.integer("--words", out.words, 0, kAnyInteger,
                  fmt::format("Words to cut and finish; 0 skips them [default {}]", kBenchWords));
  command.integer(
      "--depth", out.depth, 0, kAnyInteger,
      fmt::format("Tokens before the timed keys; 0 skips them [default {}]", kBenchDepth));
  add_model_and_drafts(command, out.model);
}

void add_bench_engine(Command& bench) {
  Command command = bench.subcommand("engine", "Throughput for several clients at once");
  auto& out = bind_benchmark<BenchEngineArguments>(command);
  command
      .text("--requests", out.requests, "FILE",
            "Lines of JSON, each with a prompt and settings; - is standard input")
      .require();
  command.integer("--clients", out.clients, 1, 256,
                  fmt::format("Requests in flight, and slots [default {}]", kBenchClients));
  add_model_and_drafts(command, out.model);
}

void add_bench_decode(Command& bench) {
  Command command = bench.subcommand("decode", "The token loop, the masks and speculation");
  auto& out = bind_benchmark<BenchDecodeArguments>(command);
  const Flag model =
      command.text("-m,--model", out.model, "MODEL", "Also measure speculation, on this model");
  command.text("--draft", out.draft, "MODEL", "The drafter: lookup or a model [default lookup]")
      .need(model);
  add_threads(command, out.threads).need(model);
}

void add_bench_grammar(Command& bench) {
  Command command =
      bench.subcommand("grammar", "The rate of decoding under a JSON schema, and without");
  add_model(command, bind_benchmark<BenchGrammarArguments>(command).model);
}

}  // namespace

void add_bench(Command& app) {
  Command bench = app.subcommand("bench", "Measure speed on this machine");
  bench.require_subcommand();

  Command sampler = bench.subcommand("sampler", "A pick, beside one vector pass and llama.cpp");
  sampler.text("-m,--model", bind_benchmark<BenchSamplerArguments>(sampler).model, "MODEL",
               "Also measure on this model's rows");

  Command llama =
      bench.subcommand("llama", "The sampler for llama.cpp apps, beside the stock chain");
  llama.text("-m,--model", bind_benchmark<BenchLlamaArguments>(llama).model, "MODEL",
             "Measure on this model's rows and llama_context, in place of made-up rows");

  add_bench_decode(bench);
  add_bench_runtime(bench);
  add_bench_kv(bench);
  add_bench_complete(bench);
  add_bench_engine(bench);
  add_bench_grammar(bench);
}

}  // namespace nextok::cli

#include "cli/flags/shared.h"

#include "nextok/sampling/stateful_samplers.h"

namespace nextok::cli {

void add_sampling_settings(const Command& command, GivenFlags& out) {
  add_options<SamplingSettings>(command, "Sampling", out);
  // Left out of the help: they are there to be refused with the reason.
  for (const StatefulKey& key : kStatefulKeys) {
    command.under("").option({.key = std::string(key.name), .value_name = "X"}, out);
  }
}

void add_reply_settings(const Command& command, GivenFlags& out) {
  add_options<DecodeSettings>(command, "Reply", out);
  add_sampling_settings(command, out);
}

void add_model(const Command& command, ModelArguments& out, Keys only, const std::string& names) {
  command.under("Model").text(names, out.name, "MODEL",
                              "A GGUF file, a folder with a safetensors checkpoint, or on the "
                              "Hugging Face hub owner/name, with any :Q4_K_M, :file.gguf or "
                              "@revision, or its address [default " +
                                  out.name + "]");
  add_options<EngineOptions>(command, "Model", out.flags, only);
  add_options<DraftChoice>(command, "Model", out.flags, only);
}

Command add_bench(Command& app) { return app.subcommand("bench", "Measure speed on this machine"); }

}  // namespace nextok::cli

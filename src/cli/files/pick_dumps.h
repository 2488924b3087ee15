#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cli/commands/commands.h"
#include "cli/files/npy.h"
#include "nextok/engine/request.h"

namespace nextok::cli {

// The files of --dump-logits and --dump-masks, with a row for each pick.
class PickDumps {
 public:
  // Throws InputError for a file that cannot be made.
  PickDumps(const GenerateArguments& arguments, std::size_t vocabulary);

  // An end token is no part of the reply, and has no row.
  void add(const Step& step);

 private:
  std::optional<NpyWriter> logits_;
  std::optional<NpyWriter> masks_;
  std::vector<std::uint32_t> allow_all_;
};

}  // namespace nextok::cli

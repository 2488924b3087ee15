#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "base/file.h"
#include "cli/commands/commands.h"

namespace nextok::cli {
namespace {

namespace fs = std::filesystem;

// A file that exists is known by its inode, and one that does not by the name that it would get.
using FileId = std::variant<std::pair<dev_t, ino_t>, fs::path>;

// Nothing for a device or a pipe: writing to /dev/null twice does no harm.
std::optional<FileId> file_id(const struct stat& status) {
  return S_ISREG(status.st_mode) ? std::optional<FileId>(std::pair(status.st_dev, status.st_ino))
                                 : std::nullopt;
}

std::optional<FileId> file_id(const fs::path& path) {
  if (struct stat status = {}; stat(path.c_str(), &status) == 0) {
    return file_id(status);
  }
  std::error_code error;
  const fs::path name = fs::weakly_canonical(fs::absolute(base::link_target(path), error), error);
  return name.empty() ? std::nullopt : std::optional<FileId>(name);
}

class FileUses {
 public:
  void add(const std::optional<std::string>& path, std::string_view use) {
    if (path) {
      uses_.emplace_back(file_id(*path), use);
    }
  }

  void add_stream(int descriptor, std::string_view use) {
    if (struct stat status = {}; fstat(descriptor, &status) == 0) {
      uses_.emplace_back(file_id(status), use);
    }
  }

  // A model may be a folder with a checkpoint, which an import reads.
  void add_model(const std::string& name, std::string_view use) {
    constexpr auto kParts =
        std::to_array<std::string_view>({".safetensors", ".json", ".jinja", ".model"});
    std::error_code no_folder;
    for (const fs::directory_entry& entry : fs::directory_iterator(name, no_folder)) {
      if (std::ranges::count(kParts, entry.path().extension().string()) != 0) {
        add(entry.path().string(), use);
      }
    }
  }

  void add_output(const std::optional<std::string>& path, std::string_view flag) {
    const std::optional<FileId> id = path ? file_id(*path) : std::nullopt;
    for (const auto& [other, use] : uses_) {
      if (path && id && id == other) {
        throw InputError(fmt::format(
            "{} cannot write {}: the command uses that file already, for {}", flag, *path, use));
      }
    }
    uses_.emplace_back(id, flag);
  }

 private:
  std::vector<std::pair<std::optional<FileId>, std::string_view>> uses_;
};

// Refuses to overwrite any GGUF, since no argument gives the path of a draft model's file or of the
// later parts of a split model.
void check_not_gguf(const std::optional<std::string>& path, std::string_view flag) {
  std::string magic(4, ' ');
  if (std::error_code absent;
      path && fs::is_regular_file(*path, absent) &&
      std::ifstream(*path, std::ios::binary).read(magic.data(), std::ssize(magic)) &&
      magic == "GGUF") {
    throw InputError(fmt::format("{} cannot write {}: it is a model", flag, *path));
  }
}

// Checks the path early, since the state is saved only after the whole reply.
void check_can_save(const std::string& path) {
  const fs::path file = base::link_target(path);
  std::error_code absent;
  if (!file.has_filename() || (fs::exists(path, absent) && !fs::is_regular_file(path, absent)) ||
      !fs::is_directory(fs::absolute(file).parent_path(), absent)) {
    throw InputError(
        fmt::format("cannot save the state to {}: it is not a file in a folder that exists", path));
  }
}

}  // namespace

void check_output_files(const GenerateArguments& arguments, const std::filesystem::path& gguf) {
  if (arguments.save_state) {
    check_can_save(*arguments.save_state);
  }
  FileUses uses;
  uses.add(gguf.string(), "--model");
  uses.add_model(arguments.model.name, "--model");
  if (const GivenFlag* draft = find_flag(arguments.model.flags, "draft")) {
    uses.add_model(draft->values.front(), "--draft");
  }
  const std::vector<NamedFile> inputs = input_files(arguments);
  for (const NamedFile& input : inputs) {
    uses.add(input.path, input.flag);
  }
  uses.add_stream(STDIN_FILENO, "standard input");
  uses.add_stream(STDOUT_FILENO, "standard output");
  uses.add_stream(STDERR_FILENO, "standard error");
  uses.add_output(arguments.save_state, "--save-state");
  uses.add(arguments.load_state, "--load-state");
  uses.add_output(arguments.dump_logits, "--dump-logits");
  uses.add_output(arguments.dump_masks, "--dump-masks");
  check_not_gguf(arguments.save_state, "--save-state");
  check_not_gguf(arguments.dump_logits, "--dump-logits");
  check_not_gguf(arguments.dump_masks, "--dump-masks");
}

}  // namespace nextok::cli

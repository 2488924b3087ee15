#include "model/hub/download.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "model/digest.h"
#include "model/hub/name.h"
#include "model/hub/retry.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kSharedMode = 0666;  // The umask decides who shares a cache.
constexpr long kPartialContent = 206;

// Unbuffered, so that whatever arrived survives a kill.
class PartialFile {
 public:
  explicit PartialFile(fs::path path)
      : path_(std::move(path)),
        descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kSharedMode)) {
    require(descriptor_ >= 0);
    size_ = static_cast<std::uint64_t>(lseek(descriptor_, 0, SEEK_END));
  }
  ~PartialFile() { close(descriptor_); }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      require(written >= 0 || errno == EINTR);
      const std::size_t count = written < 0 ? 0 : static_cast<std::size_t>(written);
      bytes.remove_prefix(count);
      size_ += count;
    }
  }

  void clear() {
    require(ftruncate(descriptor_, 0) == 0);
    size_ = 0;
  }

  // Without the sync, a power cut could leave the final name on bytes that never reached the disk.
  void rename_to(const fs::path& path) const {
    require(fsync(descriptor_) == 0);
    fs::rename(path_, path);
  }

 private:
  void require(bool succeeded) const {
    if (!succeeded) {
      const std::string cause = std::generic_category().message(errno);
      throw Error(fmt::format("cannot write {}: {}", path_.string(), cause));
    }
  }

  fs::path path_;
  int descriptor_;
  std::uint64_t size_ = 0;
};

void require_space(const RemoteFile& file, const PartialFile& partial) {
  std::error_code unknown;
  const fs::space_info space = fs::space(partial.path(), unknown);
  const std::uint64_t needed = file.size - partial.size();
  // Some network file systems report no capacity at all.
  if (!unknown && space.capacity > 0 && space.available < needed) {
    throw Error(fmt::format("{} needs {} more bytes, but {} has {} free", file.name, needed,
                            partial.path().parent_path().string(), space.available));
  }
}

void receive_once(const RemoteFile& file, PartialFile& partial, const GetBytes& get,
                  const Reporter& reporter) {
  const std::string task = "downloading " + file.name;
  reporter.progress(task, partial.size(), file.size);
  bool started = false;
  get(partial.size(), [&](const Response& response, std::string_view bytes) {
    if (!std::exchange(started, true)) {
      if (response.status != kPartialContent) {
        partial.clear();  // The server ignored the range, and sends everything.
      } else if (!response.header("content-range")
                      .starts_with(fmt::format("bytes {}-", partial.size()))) {
        partial.clear();
        throw Transient(fmt::format("the server sent the wrong part of {}", file.name));
      }
    }
    if (bytes.size() > file.size - partial.size()) {
      fs::remove(partial.path());
      throw Error(
          fmt::format("the server sent more than the {} bytes of {}", file.size, file.name));
    }
    partial.append(bytes);
    reporter.progress(task, partial.size(), file.size);
  });
  if (partial.size() < file.size) {
    throw Transient(
        fmt::format("{} ended after {} of its {} bytes", file.name, partial.size(), file.size));
  }
}

void receive(const RemoteFile& file, PartialFile& partial, const GetBytes& get,
             const Reporter& reporter) {
  Retry retry(reporter);
  std::uint64_t furthest = partial.size();
  while (partial.size() < file.size) {
    try {
      receive_once(file, partial, get, reporter);
    } catch (const Transient& failure) {
      if (partial.size() > furthest) {
        furthest = partial.size();
        retry.reset();
      }
      retry.after(failure);
    }
  }
}

// Hashes what is on the disk, not what was received, so that a resumed file is checked whole.
std::string checksum(const RemoteFile& file, const fs::path& path, const Reporter& reporter) {
  const auto hash = [&](Digest::Kind kind, bool as_git_blob) {
    Digest digest(kind);
    if (as_git_blob) {
      digest.add(fmt::format("blob {}{}", file.size, '\0'));
    }
    digest.add_file(path, "checking " + file.name, reporter);
    return digest.hex();
  };
  if (file.etag.size() == kSha1Digits) {
    return hash(Digest::Kind::sha1, true);
  }
  // In a SHA-256 git repository, the blob hashes of small files have 64 digits too.
  const std::string plain = hash(Digest::Kind::sha256, false);
  return plain != file.etag && hash(Digest::Kind::sha256, true) == file.etag ? file.etag : plain;
}

}  // namespace

void download_blob(const RemoteFile& file, const fs::path& blob, const GetBytes& get,
                   const Reporter& reporter) {
  fs::create_directories(blob.parent_path());
  PartialFile partial(fs::path(blob).concat(".incomplete"));
  if (partial.size() > file.size) {
    partial.clear();
  }
  require_space(file, partial);
  const bool resumed = partial.size() > 0;
  receive(file, partial, get, reporter);
  std::string found = checksum(file, partial.path(), reporter);
  if (found != file.etag && resumed) {
    reporter.warn(fmt::format("the resumed {} is damaged; downloading all of it", file.name));
    partial.clear();
    receive(file, partial, get, reporter);
    found = checksum(file, partial.path(), reporter);
  }
  if (found != file.etag) {
    fs::remove(partial.path());
    throw Error(fmt::format("{} arrived damaged: its checksum is {}, but the hub says {}",
                            file.name, found, file.etag));
  }
  partial.rename_to(blob);
}

}  // namespace nextok::model::hub

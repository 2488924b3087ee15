#include "model/digest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <fstream>
#include <span>
#include <system_error>

namespace nextok::model {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 20U;

void require(bool succeeded) {
  if (!succeeded) {
    throw Error("OpenSSL could not compute a digest");
  }
}

}  // namespace

Digest::Digest(Kind kind) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const EVP_MD* algorithm = kind == Kind::sha1 ? EVP_sha1() : EVP_sha256();
  require(context_ && EVP_DigestInit_ex(context_.get(), algorithm, nullptr) == 1);
}

void Digest::add(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

void Digest::add_file(const std::filesystem::path& path, std::string_view task,
                      const Reporter& reporter) {
  std::error_code error;
  const std::uint64_t total = std::filesystem::file_size(path, error);
  std::ifstream file(path, std::ios::binary);
  std::string chunk(kChunkBytes, '\0');
  std::uint64_t done = 0;
  while (!error && file) {
    file.read(chunk.data(), static_cast<std::streamsize>(chunk.size()));
    const auto count = static_cast<std::size_t>(file.gcount());
    add({chunk.data(), count});
    done += count;
    reporter.progress(task, done, total);
  }
  if (!file.eof()) {
    throw Error(fmt::format("cannot read {}", path.string()));
  }
}

std::string Digest::hex() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  require(EVP_DigestFinal_ex(context_.get(), hash.data(), &size) == 1);
  return fmt::format("{:02x}", fmt::join(std::span(hash).first(size), ""));
}

}  // namespace nextok::model

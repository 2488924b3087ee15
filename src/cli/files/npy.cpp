#include "cli/files/npy.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <sstream>
#include <system_error>

#include "base/binary_reader.h"
#include "cli/terminal/console.h"
#include "nextok/error.h"

namespace nextok::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

std::string last_error() { return std::generic_category().message(errno); }

// The text between `start` and the next of `ends`, or empty if `start` is absent. That is enough to
// read the header, a Python dictionary, once read_header() has removed spaces and unified quotes.
std::string between(const std::string& header, std::string_view start, const char* ends) {
  const std::size_t found = header.find(start);
  if (found == std::string::npos) {
    return {};
  }
  const std::size_t from = found + start.size();
  return header.substr(from, header.find_first_of(ends, from) - from);
}

// "f4" as "float32".
std::string type_name(std::string_view code) {
  constexpr std::string_view kKinds = "fiu";
  constexpr std::string_view kNames[] = {"float", "int", "uint"};
  if (code.size() != 2 || kKinds.find(code[0]) == std::string_view::npos) {
    return code.empty() ? "structured" : fmt::format("'{}'", code.substr(0, 16));
  }
  return fmt::format("{}{}", kNames[kKinds.find(code[0])], (code[1] - '0') * 8);
}

// Creates the file, or restricts an existing one, with mode 0600. A device keeps its mode.
bool make_private(const std::string& path) {
  constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, kOwnerOnly);
  if (descriptor < 0) {
    return false;
  }
  if (struct stat status = {}; fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
                               fchmod(descriptor, kOwnerOnly) != 0) {
    warn(fmt::format("others may be able to read {}: {}", path, last_error()));
  }
  close(descriptor);
  return true;
}

}  // namespace

NpyReader::NpyReader(const std::string& path, std::string_view role,
                     std::initializer_list<std::string_view> types)
    : name_(fmt::format("{} {}", role, path)), file_(path, name_) {
  const std::string header = read_header();
  const std::string order = between(header, "'fortran_order':", ",}");
  if ((order != "True" && order != "False") || header.find("'shape':(") == std::string::npos) {
    refuse("has a damaged header");
  }

  std::string type = between(header, "'descr':'", "'");
  if (type.find_first_of("<>|=") == 0) {
    swapped_ = type.find_first_of("<>") == 0 && type[0] != kNativeOrder;
    type.erase(0, 1);
  }
  if (std::ranges::count(types, type) == 0) {
    std::vector<std::string> names(types.size());
    std::ranges::transform(types, names.begin(), type_name);
    refuse(fmt::format("holds {} values, not {}", type_name(type), fmt::join(names, " or ")));
  }
  element_size_ = static_cast<std::size_t>(type[1] - '0');

  read_shape(between(header, "'shape':(", ")"));
  if (order == "True" && rows_ > 1 && columns_ > 1) {
    refuse("is in Fortran order; save numpy.ascontiguousarray() of it");
  }
  const std::uint64_t bytes = file_.size() - data_offset_;
  if (columns_ > bytes / element_size_ / rows_) {
    refuse(fmt::format("is cut short: {} bytes are too few for {} rows of {}", bytes, rows_,
                       columns_));
  }
  if (const std::uint64_t extra = bytes - rows_ * columns_ * element_size_; extra != 0) {
    refuse(fmt::format("has {} bytes after its {} rows of {}", extra, rows_, columns_));
  }
}

void NpyReader::refuse(std::string_view why) const {
  throw InputError(fmt::format("{} {}", name_, why));
}

std::string NpyReader::read_header() {
  base::BinaryReader reader(file_, name_ + " is cut short inside its header");
  if (const std::string_view magic = reader.text(std::min(kMagic.size(), file_.size()));
      magic != kMagic) {
    refuse(magic.starts_with("PK") ? "is a zip archive such as .npz, not a .npy file"
                                   : "is not a .npy file");
  }
  const int major = reader.read<std::uint8_t>();
  const int minor = reader.read<std::uint8_t>();
  if (major < 1 || major > 3) {
    refuse(fmt::format("has the unknown .npy version {}.{}", major, minor));
  }
  std::string header(
      reader.text(major == 1 ? reader.read<std::uint16_t>() : reader.read<std::uint32_t>()));
  data_offset_ = reader.offset();
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  return header;
}

void NpyReader::read_shape(const std::string& shape) {
  std::vector<std::size_t> extents;
  std::istringstream list(shape);
  for (std::string item; std::getline(list, item, ',');) {
    if (item.empty() || item.size() > 18 ||
        item.find_first_not_of("0123456789") != std::string::npos) {
      refuse("has a damaged header");
    }
    extents.push_back(std::stoull(item));
  }
  if (extents.empty() || extents.size() > 2 || std::ranges::count(extents, 0U) != 0) {
    refuse(fmt::format("has the shape ({}), not one row or a matrix of rows",
                       fmt::join(extents, ", ")));
  }
  rows_ = extents.size() == 2 ? extents.front() : 1;
  columns_ = extents.back();
}

void NpyReader::read_bytes(std::size_t row, std::span<std::byte> out) {
  if (row >= rows_) {
    refuse(fmt::format("has no row {}: its rows are 0 to {}", row, rows_ - 1));
  }
  file_.read(data_offset_ + row * out.size(), out);
  for (std::size_t start = 0; swapped_ && start < out.size(); start += element_size_) {
    std::ranges::reverse(out.subspan(start, element_size_));
  }
}

NpyWriter::NpyWriter(const std::string& path, std::string_view type, std::size_t columns)
    : path_(path), type_(type), columns_(columns) {
  if (make_private(path)) {
    stream_.open(path, std::ios::binary);
  }
  if (!stream_.is_open() || !write_header()) {
    throw InputError(fmt::format("cannot write {}: {}", path_, last_error()));
  }
}

void NpyWriter::append(std::span<const std::byte> row) {
  stream_.seekp(0, std::ios::end);
  stream_.write(reinterpret_cast<const char*>(row.data()), std::ssize(row));
  ++rows_;
  if (!write_header()) {
    throw Error(fmt::format("cannot write {}: {}", path_, last_error()));
  }
}

bool NpyWriter::write_header() {
  // The header is padded to one size, so that the row count can grow in place.
  constexpr char kLength = 128 - 10;
  const std::string fields =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}, {}), }}", kNativeOrder,
                  type_, rows_, columns_);
  stream_.seekp(0);
  stream_ << kMagic << '\1' << '\0' << kLength << '\0'
          << fmt::format("{:<{}}\n", fields, kLength - 1) << std::flush;
  return stream_.good();
}

}  // namespace nextok::cli

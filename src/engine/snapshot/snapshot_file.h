#pragma once

#include <filesystem>

#include "base/file.h"
#include "engine/snapshot/snapshot.h"

namespace nextok::engine {

// A copy of the file in memory. The header is checked first, so that a wrong file costs no memory.
// Throws InputError, whose message calls the file "it".
base::MappedFile read_snapshot_file(const std::filesystem::path& path,
                                    const SnapshotOrigin& origin);

// Afterwards, or after a crash, the file is as it was or has all the bytes. Only its owner may read
// it, since it holds a prompt. A symbolic link stays, and its target is replaced. Temporary files
// that killed writers left in the folder are removed. Throws InputError if it cannot be made, and
// Error if it cannot be filled.
void write_atomically(const std::filesystem::path& path, const base::ByteStream& bytes);

}  // namespace nextok::engine

#pragma once

#include <cstddef>
#include <span>

#include "base/byte_stream.h"
#include "runtime/native/sequence_state.h"

namespace nextok::runtime::native {

// The bytes of a fork of the sequence, for any thread to write later.
base::ByteStream freeze_sequence(const SequenceState& sequence);

// Fills an empty sequence. Throws InputError for damaged bytes.
void load_sequence(std::span<const std::byte> saved, SequenceState& sequence);

}  // namespace nextok::runtime::native

#pragma once

#include <cstddef>
#include <vector>

#include "base/file.h"
#include "gguf/file.h"
#include "runtime/native/model.h"

namespace nextok::runtime::native {

// Reads a model for a context, or for its own if that is 0. Its matrices point into the files that
// are added to `mapped`. Throws Unsupported for an architecture, key or tensor that no family
// knows. A file that holds only a draft head gives a model with no blocks.
Model read_model(const gguf::File& file, std::size_t context,
                 std::vector<base::MappedFile>& mapped);

// Whether the file holds a draft head, and not the model that it is for.
bool is_draft_head(const gguf::File& file);

// The families. Each adds its blocks and its final norm to file.model.
struct ModelFile;
void read_gemma3(ModelFile& file);
void read_gemma4(ModelFile& file);
void read_granite(ModelFile& file);
void read_lfm2(ModelFile& file);
void read_llama(ModelFile& file);
void read_mistral3(ModelFile& file);
void read_phi3(ModelFile& file);
void read_qwen2(ModelFile& file);
void read_qwen3(ModelFile& file);
void read_qwen3_moe(ModelFile& file);
void read_qwen35(ModelFile& file);
void read_qwen35_moe(ModelFile& file);
void read_smollm3(ModelFile& file);

}  // namespace nextok::runtime::native

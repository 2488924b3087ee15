#pragma once

#include <cstdint>
#include <filesystem>

#include "gguf/writer.h"

namespace nextok::model {

// Where transformers saves the template for requests that have tools.
inline constexpr const char* kToolTemplateFile = "additional_chat_templates/tool_use.jinja";
// Where older multimodal checkpoints have their template.
inline constexpr const char* kProcessorTemplateFile = "chat_template.json";

// Sets the keys of the checkpoint's tokenizer, padded to `size` tokens, and its special tokens, end
// tokens and chat templates.
void write_vocabulary(const std::filesystem::path& folder, std::uint32_t size,
                      gguf::Writer& writer);

}  // namespace nextok::model

#include "model/import/importer.h"

#include <utility>
#include <vector>

#include "gguf/keys.h"
#include "gguf/writer.h"
#include "model/import/cached_import.h"
#include "model/import/families/families.h"
#include "model/import/generation_config.h"
#include "model/import/safetensors.h"
#include "model/import/supplement.h"
#include "model/import/vocabulary.h"
#include "model/import/weights.h"

namespace nextok::model {
namespace fs = std::filesystem;

void check_importable(const fs::path& folder) { map_checkpoint(folder, {}); }

fs::path import_checkpoint(const fs::path& folder, WeightType weights, const Reporter& reporter) {
  CachedImport cached(folder, weights);
  const Supplement supplement = read_supplement(folder);
  if (!supplement.empty()) {
    cached.require("supplement");
  }
  if (cached.is_current()) {
    return cached.gguf();
  }

  // The whole header is built first, so that a refusal leaves the cache untouched. The sizes in
  // config.json are checked against the stored tensors before they size any allocation.
  check_importable(folder);
  StoredTensors stored = list_tensors(folder);
  ModelMap model = map_checkpoint(folder, stored);
  const std::vector<PlannedTensor> plan = plan_tensors(model, std::move(stored));
  gguf::Writer& writer = model.header;
  writer.set(gguf::kImportVersionKey, gguf::kImportVersion);
  write_generation_config(folder, writer);
  write_vocabulary(folder, model.dimensions.vocabulary, writer);
  declare_weights(plan, weights, writer);
  for (const ComputedTensor& tensor : model.computed) {
    writer.declare_tensor(tensor.name, gguf::TensorType::f32, 1, tensor.values.size());
  }
  write_supplement(supplement, writer);

  cached.fill(
      [&](const fs::path& path) {
        writer.start(path);
        append_weights(plan, weights, writer, reporter);
        for (const ComputedTensor& tensor : model.computed) {
          writer.append(std::as_bytes(std::span(tensor.values)));
          writer.end_tensor();
        }
        writer.finish();
      },
      reporter);
  return cached.gguf();
}

}  // namespace nextok::model

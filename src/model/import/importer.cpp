#include "model/import/importer.h"

#include "model/import/cache.h"
#include "model/import/config.h"
#include "model/import/generation_config.h"
#include "model/import/gguf_writer.h"
#include "model/import/keys.h"
#include "model/import/safetensors.h"
#include "model/import/supplement.h"
#include "model/import/tensor_plan.h"
#include "model/import/vocabulary.h"
#include "model/import/weights.h"

namespace nextok::model {

void check_importable(const std::filesystem::path& folder) { read_checkpoint_config(folder); }

std::filesystem::path import_checkpoint(const std::filesystem::path& folder, WeightType weights,
                                        const Reporter& reporter) {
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
  const CheckpointConfig config = read_checkpoint_config(folder);
  const std::vector<PlannedTensor> plan = plan_tensors(config, list_tensors(folder));
  GgufWriter writer;
  write_config(config, writer);
  writer.set(kImportVersionKey, kImportVersion);
  write_generation_config(folder, writer);
  write_vocabulary(folder, config.vocabulary, writer);
  declare_weights(plan, weights, writer);
  const std::vector<float> divisors = rope_divisors(config);
  if (!divisors.empty()) {
    writer.declare_tensor("rope_freqs.weight", GGML_TYPE_F32, 1, divisors.size());
  }
  write_supplement(supplement, writer);

  cached.fill(
      [&](const std::filesystem::path& path) {
        writer.start(path);
        append_weights(plan, weights, writer, reporter);
        if (!divisors.empty()) {
          writer.append(std::as_bytes(std::span(divisors)));
          writer.end_tensor();
        }
        writer.finish();
      },
      reporter);
  return cached.gguf();
}

}  // namespace nextok::model

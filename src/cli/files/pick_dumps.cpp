#include "cli/files/pick_dumps.h"

namespace nextok::cli {

PickDumps::PickDumps(const GenerateArguments& arguments, std::size_t vocabulary)
    : allow_all_(mask_words(vocabulary), ~0U) {
  allow_all_.back() >>= allow_all_.size() * 32 - vocabulary;
  if (arguments.dump_logits) {
    logits_.emplace(*arguments.dump_logits, "f4", vocabulary);
  }
  if (arguments.dump_masks) {
    masks_.emplace(*arguments.dump_masks, "u4", allow_all_.size());
  }
}

void PickDumps::add(const Step& step) {
  if (step.ends) {
    return;
  }
  if (logits_) {
    logits_->append(std::as_bytes(std::span(step.logits)));
  }
  if (masks_) {
    masks_->append(std::as_bytes(std::span(step.mask.empty() ? allow_all_ : step.mask)));
  }
}

}  // namespace nextok::cli

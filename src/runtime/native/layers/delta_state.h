#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "kv/storage/page.h"
#include "runtime/native/layers/recent_rows.h"

namespace nextok::runtime::native {

// The state of a gated delta net: a matrix for each head, which every token updates.
//
// An update cannot be undone. So this keeps the matrices at a few recent positions, as checkpoints,
// and the layer's inputs since the oldest of them. A trim only drops checkpoints and inputs. The
// next pass then repeats the updates since the last checkpoint, which reads no weights.
class DeltaState final : public LayerState {
 public:
  struct Checkpoint {
    std::size_t length = 0;
    kv::Page matrices;
  };

  // What a pass has to compute: from `start`, through each of `stops` in turn.
  struct Update {
    Checkpoint start;
    const float* from = nullptr;  // The start's matrices. They may be those of a stop too.
    std::vector<Checkpoint> stops;
    std::vector<float*> to;  // The stops' matrices.
  };

  DeltaState(std::size_t matrix_floats, std::size_t input_width, std::size_t reach,
             std::size_t rollback);

  // Plans for `count` more tokens. If commit() does not follow, ask shortest_trim().
  [[nodiscard]] Update begin(std::size_t count);
  void commit(Update update, const Segment& segment, Activations& fresh);

  [[nodiscard]] const RecentRows& inputs() const { return inputs_; }

  [[nodiscard]] std::unique_ptr<LayerState> fork() const override;
  [[nodiscard]] std::size_t length() const override { return inputs_.length(); }
  [[nodiscard]] std::size_t shortest_trim() const override;
  void trim(std::size_t length) override;
  [[nodiscard]] std::size_t saved_size() const override;
  void save(std::ostream& out) const override;
  void load(std::istream& in) override;
  [[nodiscard]] std::size_t bytes() const override;
  void count_in(Paging& paging) const override;

 private:
  void recycle(kv::Page page);
  kv::Page take_page();

  std::size_t matrix_bytes_;
  std::size_t rollback_;
  kv::Page zeros_;  // The matrices of an empty sequence, which all sequences share.
  RecentRows inputs_;
  std::vector<Checkpoint> checkpoints_;  // Shortest first.
  bool was_trimmed_ = false;             // Since the last pass.
  // Fresh memory costs more in page faults than an update does, so dropped matrices are reused.
  std::vector<kv::Page> spare_;
};

}  // namespace nextok::runtime::native

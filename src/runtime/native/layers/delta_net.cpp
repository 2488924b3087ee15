#include "runtime/native/layers/delta_net.h"

#include <algorithm>
#include <cmath>

#include "runtime/native/elementary.h"
#include "runtime/native/layers/delta_state.h"
#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {
namespace {

constexpr float kL2Epsilon = 1e-6F;

// Where things lie in a token's row: queries, keys, values, betas and then alphas or decays.
struct DeltaColumns {
  explicit DeltaColumns(const DeltaNet& layer)
      : keys(layer.key_heads * layer.key_size),
        values(2 * keys),
        betas(values + layer.value_heads * layer.value_size),
        decays(betas + layer.value_heads),
        end(decays + layer.value_heads),
        padded_value_size(whole_parts(layer.value_size, kDeltaTile) * kDeltaTile),
        head_floats(layer.key_size * padded_value_size) {}

  std::size_t keys;
  std::size_t values;
  std::size_t betas;
  std::size_t decays;
  std::size_t end;
  std::size_t padded_value_size;
  std::size_t head_floats;  // Of a matrix.
};

// One layer's work in one pass. Its tokens are the pass's, after those that a trim left to repeat.
class DeltaStep {
 public:
  DeltaStep(const DeltaNet& layer, Pass& pass)
      : layer_(layer),
        pass_(pass),
        columns_(layer),
        inputs_(pass.scratch(columns_.end)),
        gates_(pass.scratch(layer.gate.matrix.rows)) {}

  void run() {
    pass_.project_input(
        {product(layer_.query_key_value, inputs_), product(layer_.beta, inputs_, columns_.betas),
         product(layer_.alpha, inputs_, columns_.decays), product(layer_.gate, gates_)});
    const std::size_t tokens = plan();
    // A kernel reads whole tiles of values, which can reach past a row's end.
    Activations& mixed = pass_.scratch(columns_.end + kDeltaTile, tokens);
    Activations& outputs = pass_.scratch(layer_.value_heads * columns_.padded_value_size, tokens);
    pass_.for_each(tokens, [&](std::size_t token) { mix(token, mixed[token]); });
    pass_.pool().for_each(jobs_.size() * layer_.value_heads, [&](std::size_t item) {
      update(jobs_[item / layer_.value_heads], item % layer_.value_heads, mixed, outputs);
    });
    pass_.for_each(tokens, [&](std::size_t token) { apply_gates(token, outputs[token]); });
    for (Job& job : jobs_) {
      job.state->commit(std::move(job.update), *job.segment, inputs_);
    }
    pass_.drop_unneeded_rows({&gates_});
    pass_.project_output(layer_.output, [this](std::size_t row) { return gates_[row].data(); });
  }

 private:
  // One sequence's tokens.
  struct Job {
    const Segment* segment;
    DeltaState* state;
    DeltaState::Update update;
    std::size_t first_token;

    [[nodiscard]] std::size_t position_of(std::size_t token) const {
      return update.start.length + token - first_token;
    }
  };

  std::size_t plan() {
    std::size_t tokens = 0;
    for (const Segment& segment : pass_.segments()) {
      auto& state = pass_.state<DeltaState>(segment);
      jobs_.push_back({&segment, &state, state.begin(segment.rows), tokens});
      tokens += segment.position + segment.rows - jobs_.back().update.start.length;
    }
    return tokens;
  }

  [[nodiscard]] const Job& job_of(std::size_t token) const {
    return *std::prev(std::ranges::upper_bound(jobs_, token, {}, &Job::first_token));
  }

  // Turns a token's inputs into what the update takes.
  void mix(std::size_t token, std::span<float> row) {
    const Job& job = job_of(token);
    const std::size_t position = job.position_of(token);
    layer_.convolution.apply(pass_.kernels(), position, job.state->inputs(), *job.segment, inputs_,
                             row.data());
    pass_.kernels().silu(row.first(columns_.betas));
    const float query_length = 1 / std::sqrt(static_cast<float>(layer_.key_size));
    for (std::size_t first = 0; first < columns_.values; first += layer_.key_size) {
      l2_norm(row.subspan(first, layer_.key_size), kL2Epsilon,
              first < columns_.keys ? query_length : 1);
    }
    const float* input = job.state->inputs().row(position, *job.segment, inputs_);
    for (std::size_t head = 0; head < layer_.value_heads; ++head) {
      const float time = softplus(input[columns_.decays + head] + layer_.time_bias[head]);
      row[columns_.betas + head] = sigmoid(input[columns_.betas + head]);
      row[columns_.decays + head] = decay(layer_.decay_rate[head] * time);
    }
    std::ranges::fill(row.subspan(columns_.end), 0.0F);
  }

  void update(const Job& job, std::size_t head, Activations& mixed, Activations& outputs) const {
    const std::size_t key = head % layer_.key_heads * layer_.key_size;
    const float* from = job.update.from + head * columns_.head_floats;
    std::size_t token = job.first_token;
    for (std::size_t stop = 0; stop < job.update.stops.size(); ++stop) {
      const float* row = mixed[token].data();
      const DeltaWork work = {.from = from,
                              .to = job.update.to[stop] + head * columns_.head_floats,
                              .key_size = layer_.key_size,
                              .value_size = columns_.padded_value_size,
                              .tokens = job.update.stops[stop].length - job.position_of(token),
                              .queries = row + key,
                              .keys = row + columns_.keys + key,
                              .values = row + columns_.values + head * layer_.value_size,
                              .betas = row + columns_.betas + head,
                              .decays = row + columns_.decays + head,
                              .stride = mixed.stride(),
                              .outputs = &outputs[token][head * columns_.padded_value_size],
                              .output_stride = outputs.stride()};
      pass_.kernels().delta_rule(work);
      from = work.to;
      token += work.tokens;
    }
  }

  // Leaves a new token's result in its gates.
  void apply_gates(std::size_t token, std::span<float> outputs) {
    const Job& job = job_of(token);
    if (job.position_of(token) < job.segment->position) {
      return;
    }
    const std::size_t row = job.segment->first_row + job.position_of(token) - job.segment->position;
    const std::size_t size = layer_.value_size;
    for (std::size_t head = 0; head < layer_.value_heads; ++head) {
      const std::span<float> values = outputs.subspan(head * columns_.padded_value_size, size);
      rms_norm(values, layer_.norm, pass_.norm_epsilon(), values);
      pass_.kernels().gate(Activation::silu, gates_[row].subspan(head * size, size), values.data());
    }
  }

  const DeltaNet& layer_;
  Pass& pass_;
  DeltaColumns columns_;
  Activations& inputs_;
  Activations& gates_;
  std::vector<Job> jobs_;
};

}  // namespace

std::unique_ptr<LayerState> DeltaNet::new_state(const StateOptions& options) const {
  const DeltaColumns columns(*this);
  return std::make_unique<DeltaState>(value_heads * columns.head_floats, columns.end,
                                      convolution.taps - 1, options.rollback);
}

void DeltaNet::run(Pass& pass) const { DeltaStep(*this, pass).run(); }

}  // namespace nextok::runtime::native

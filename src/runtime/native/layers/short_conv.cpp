#include "runtime/native/layers/short_conv.h"

#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {

std::unique_ptr<LayerState> ShortConv::new_state(const StateOptions& options) const {
  return std::make_unique<RecentRows>(convolution.channels, convolution.taps - 1, options.rollback);
}

void ShortConv::run(Pass& pass) const {
  Activations& mixed = pass.scratch(convolution.channels);
  Activations& gates = pass.scratch(convolution.channels);
  Activations& values = pass.scratch(convolution.channels);
  pass.project_input(
      {product(input_gate, mixed), product(output_gate, gates), product(value, values)});
  pass.for_each_row([&](std::size_t row) { multiply(mixed[row], values[row]); });
  pass.for_each_row([&](std::size_t row) {
    const Segment& segment = pass.segment_of(row);
    convolution.apply(pass.kernels(), pass.position(row), pass.state<RecentRows>(segment), segment,
                      values, mixed[row].data());
    multiply(gates[row], mixed[row]);
  });
  for (const Segment& segment : pass.segments()) {
    pass.state<RecentRows>(segment).append(segment, values);
  }
  pass.drop_unneeded_rows({&mixed});
  pass.project_output(output, [&](std::size_t row) { return mixed[row].data(); });
}

}  // namespace nextok::runtime::native

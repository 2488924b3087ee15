#include "runtime/native/layers/feed_forward.h"

#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {

void FeedForward::run(Pass& pass) const {
  Activations& gates = pass.scratch(gate.matrix.rows);
  Activations& ups = pass.scratch(up.matrix.rows);
  pass.project_input({product(gate, gates), product(up, ups)});
  finish(pass, gates, ups);
}

void FeedForward::finish(Pass& pass, Activations& gates, Activations& ups) const {
  pass.project_output(down, [&](std::size_t row) {
    add(gate.bias, gates[row]);
    add(up.bias, ups[row]);
    pass.kernels().gate(activation, gates[row], ups[row].data());
    return gates[row].data();
  });
}

}  // namespace nextok::runtime::native

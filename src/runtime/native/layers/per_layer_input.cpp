#include "runtime/native/layers/per_layer_input.h"

#include <cmath>
#include <numbers>

#include "runtime/native/reference.h"
#include "runtime/native/row_steps.h"

namespace nextok::runtime::native {

void PerLayerInput::run(Pass& pass) const {
  const std::size_t size = norm.size();
  // The layer's columns of the table may begin and end inside blocks of its format.
  const Format& format = *table.format;
  const std::size_t skipped = first_column % format.columns;
  const Matrix blocks = {.format = &format,
                         .rows = 1,
                         .columns = whole_parts(skipped + size, format.columns) * format.columns};
  Activations& gates = pass.scratch(size);
  Activations& vectors = pass.scratch(size);
  Activations& looked_up = pass.scratch(blocks.columns);
  pass.project_input({product(gate, gates)});
  pass.project({product(from_embedding, vectors)},
               [&](std::size_t row) { return pass.embedded()[row].data(); });
  pass.project_output(output, [&](std::size_t row) {
    Matrix own = blocks;
    own.data = table.row(static_cast<std::size_t>(pass.token(row))) +
               first_column / format.columns * format.bytes;
    reference::dequantize(own, 0, looked_up[row]);
    const std::span<float> entry = looked_up[row].subspan(skipped, size);
    const std::span<float> vector = vectors[row];
    scale(std::sqrt(static_cast<float>(size)), entry);
    scale(1 / std::sqrt(static_cast<float>(from_embedding.matrix.columns)), vector);
    rms_norm(vector, norm, pass.norm_epsilon(), vector);
    add(entry, vector);
    scale(1 / std::numbers::sqrt2_v<float>, vector);
    pass.kernels().gate(Activation::gelu, gates[row], vector.data());
    return gates[row].data();
  });
}

}  // namespace nextok::runtime::native

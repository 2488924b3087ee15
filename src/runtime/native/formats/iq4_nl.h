#pragma once

#include "runtime/native/formats/q4_0.h"

// Laid out as Q4_0, with codes that stand for unevenly spaced values.
namespace nextok::runtime::native::iq4_nl {

inline constexpr std::array<std::int8_t, 16> kValues = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                        1,    13,   25,  38,  53,  69,  89,  113};

inline constexpr Format kFormat = {.name = "iq4_nl",
                                   .ggml_type = 20,
                                   .encoding = Encoding::table,
                                   .columns = 32,
                                   .bytes = 18,
                                   .code = q4_0::code,
                                   .code_values = kValues};

}  // namespace nextok::runtime::native::iq4_nl

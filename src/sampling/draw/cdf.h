#pragma once

// The cdf draw from a row whose survivors are too many to list.

#include <optional>

#include "nextok/token.h"
#include "sampling/draw/philox.h"
#include "sampling/filters/statistics.h"
#include "sampling/filters/tail.h"

namespace nextok::sampling {

Token draw_cdf(ScoreRow& row, Uniform uniform, float temperature);

// The token, if it is in the list and the same for every total mass in the range.
std::optional<Token> draw_if_certain(Uniform uniform, Ranked ranked, RunningSums sums,
                                     MassRange total);

// For a token that is likely past the head. It is drawn from the nucleus of `top_p`, which may be
// 1.
Token draw_deep(const ScoreRow& row, TailBounds& bounds, Uniform uniform, double top_p);

// The token, if bounds on the row's entropy determine it.
std::optional<Token> try_dynamic_draw(ScoreRow& row, Uniform uniform,
                                      const DynamicTemperature& dynamic);

}  // namespace nextok::sampling

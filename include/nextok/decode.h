#pragma once

// IWYU pragma: begin_exports
#include "nextok/decode/constraint.h"
#include "nextok/decode/drafter.h"
#include "nextok/decode/executor.h"
#include "nextok/decode/generation.h"
#include "nextok/decode/loops.h"
#include "nextok/decode/output_state.h"
#include "nextok/decode/pick_state.h"
#include "nextok/decode/records.h"
#include "nextok/decode/request.h"
#include "nextok/decode/settings.h"
#include "nextok/decode/speculative_loop.h"
#include "nextok/decode/text_stream.h"
#include "nextok/decode/vocabulary.h"
#include "nextok/sampling.h"
// IWYU pragma: end_exports

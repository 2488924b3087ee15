#pragma once

// IWYU pragma: begin_exports
#include "nextok/error.h"
#include "nextok/sampling/history.h"
#include "nextok/sampling/logits.h"
#include "nextok/sampling/logprobs.h"
#include "nextok/sampling/sampler.h"
#include "nextok/sampling/settings.h"
// IWYU pragma: end_exports

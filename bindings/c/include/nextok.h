// nextok's C API. docs/guides/c.md is its manual, and nextok/c/base.h has the rules that all calls
// share.
#pragma once

// IWYU pragma: begin_exports
#include "nextok/c/base.h"
#include "nextok/c/decode.h"
#include "nextok/c/engine.h"
#include "nextok/c/generation.h"
#include "nextok/c/grammar.h"
#include "nextok/c/llama.h"
#include "nextok/c/reply.h"
#include "nextok/c/sampler.h"
#include "nextok/c/settings.h"
#include "nextok/c/text.h"
#include "nextok/c/tokenizer.h"
// IWYU pragma: end_exports

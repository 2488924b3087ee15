#pragma once

// One object that loads a model and serves many sequences. docs/guides/engine.md is its manual.

#include "nextok/engine/batch.h"            // IWYU pragma: export
#include "nextok/engine/chat.h"             // IWYU pragma: export
#include "nextok/engine/complete.h"         // IWYU pragma: export
#include "nextok/engine/constrain.h"        // IWYU pragma: export
#include "nextok/engine/engine.h"           // IWYU pragma: export
#include "nextok/engine/events.h"           // IWYU pragma: export
#include "nextok/engine/model.h"            // IWYU pragma: export
#include "nextok/engine/options.h"          // IWYU pragma: export
#include "nextok/engine/prepare.h"          // IWYU pragma: export
#include "nextok/engine/request.h"          // IWYU pragma: export
#include "nextok/engine/request_options.h"  // IWYU pragma: export
#include "nextok/engine/score.h"            // IWYU pragma: export
#include "nextok/engine/sequence.h"         // IWYU pragma: export
#include "nextok/error.h"                   // IWYU pragma: export

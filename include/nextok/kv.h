#pragma once

// IWYU pragma: begin_exports
#include "nextok/error.h"
#include "nextok/kv/attention.h"
#include "nextok/kv/cache.h"
#include "nextok/kv/conformance.h"
#include "nextok/kv/format.h"
#include "nextok/kv/host_cache.h"
#include "nextok/kv/view.h"
// IWYU pragma: end_exports

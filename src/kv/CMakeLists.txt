nextok_library(kv
  SOURCES
    attention/attention.cpp
    attention/query_block.cpp
    attention/reference.cpp
    cache.cpp
    conformance/conformance.cpp
    conformance/token_pool.cpp
    format.cpp
    simd/kernels.cpp
    storage/codec.cpp
    storage/host_cache.cpp
    storage/page.cpp storage/row.cpp
    storage/serialise.cpp
  PRIVATE hwy::hwy)

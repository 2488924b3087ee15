nextok_library(kv
  SOURCES
    attention.cpp
    cache.cpp
    channels.cpp
    codec.cpp
    conformance.cpp
    format.cpp
    host_cache.cpp
    page.cpp
    query_block.cpp
    reference.cpp
    row.cpp
    serialise.cpp
    simd/kernels.cpp
    token_pool.cpp
  PRIVATE hwy::hwy)

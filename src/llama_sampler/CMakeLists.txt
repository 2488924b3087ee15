nextok_library(llama_sampler SOURCES candidates.cpp llama_sampler.cpp simd/kernels.cpp
               PUBLIC nextok::sampling llama PRIVATE hwy::hwy)

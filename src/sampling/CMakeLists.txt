nextok_library(sampling
  SOURCES
    chain.cpp
    draw/cdf.cpp
    draw/gumbel.cpp
    filters/mass.cpp
    filters/tail.cpp
    filters/top_p.cpp
    filters/typical.cpp
    filters/xtc.cpp
    logprobs/mass.cpp
    logprobs/softmax.cpp
    penalties/dry.cpp
    penalties/history.cpp
    picker.cpp
    reference.cpp
    row/ranked.cpp
    row/row_checks.cpp
    row/score_row.cpp
    sampler.cpp
    settings.cpp
    simd/kernels.cpp
  PRIVATE hwy::hwy)

# GCC would otherwise gather the kernels' interleaved steps back into long dependent chains. And
# GCC 12 gets a sum of the scalar target wrong when it vectorizes that itself.
set_source_files_properties(simd/kernels.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter;-fno-tree-vectorize>")

if(NEXTOK_CUDA)
  add_subdirectory(cuda)
endif()

nextok_library(sampling
  SOURCES
    penalties/breaker_table.cpp
    chain.cpp
    penalties/dry.cpp
    draw/gumbel.cpp
    penalties/history.cpp
    filters/mass_histogram.cpp
    picker.cpp
    row/ranked.cpp
    reference.cpp
    row/row_checks.cpp
    sampler.cpp
    row/score_row.cpp
    settings.cpp
    filters/shortcut.cpp
    simd/kernels.cpp
    logprobs/softmax.cpp
    penalties/token_counts.cpp
    row/top.cpp
    filters/totals.cpp
    filters/typical.cpp
    workspace.cpp
  PRIVATE hwy::hwy)

# GCC would otherwise gather the kernels' interleaved steps back into long dependent chains.
set_source_files_properties(simd/kernels.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)

if(NEXTOK_CUDA)
  add_subdirectory(cuda)
endif()

nextok_library(sampling
  SOURCES
    breaker_table.cpp
    chain.cpp
    dry.cpp
    gumbel.cpp
    history.cpp
    mass_histogram.cpp
    picker.cpp
    ranked.cpp
    reference.cpp
    row_checks.cpp
    sampler.cpp
    score_row.cpp
    settings.cpp
    shortcut.cpp
    simd/kernels.cpp
    softmax.cpp
    token_counts.cpp
    top.cpp
    totals.cpp
    typical.cpp
    workspace.cpp
  PRIVATE hwy::hwy)

# GCC would otherwise gather the kernels' interleaved steps back into long dependent chains.
set_source_files_properties(simd/kernels.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)

if(NEXTOK_CUDA)
  add_subdirectory(cuda)
endif()

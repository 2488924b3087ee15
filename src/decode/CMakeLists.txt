nextok_library(decode
  SOURCES
    constraints/allowed_tokens.cpp
    constraints/healing.cpp
    constraints/shortlist.cpp
    constraints/vocabulary_masks.cpp
    loop/generation.cpp
    loop/host_executor.cpp
    loop/loops.cpp
    loop/output_state.cpp
    loop/pick_state.cpp
    loop/speculative_loop.cpp
    settings.cpp
    shared_settings.cpp
    speculation/draft_planner.cpp
    speculation/draft_window.cpp
    speculation/lookup_drafter.cpp
    speculation/rejection.cpp
    speculation/suffix_index.cpp
    text/marker_set.cpp text/regions.cpp
    text/stops.cpp
    text/text_stream.cpp
    vocabulary/dry_breakers.cpp
    vocabulary/vocabulary.cpp
  PUBLIC nextok::sampling
  PRIVATE Threads::Threads)

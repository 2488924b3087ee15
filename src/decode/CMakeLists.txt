nextok_library(decode
  SOURCES
    allowed_tokens.cpp
    breakers.cpp
    draft_planner.cpp
    draft_window.cpp
    generation.cpp
    healing.cpp
    host_executor.cpp
    lookup_drafter.cpp
    loops.cpp
    matcher.cpp
    output_state.cpp
    pick_state.cpp
    prefix_index.cpp
    records.cpp
    regions.cpp
    rejection.cpp
    settings.cpp
    shortlist.cpp
    speculative_loop.cpp
    stops.cpp
    text_stream.cpp
    utf8.cpp
    vocabulary.cpp
    vocabulary_masks.cpp
  PUBLIC nextok::sampling
  PRIVATE Threads::Threads)

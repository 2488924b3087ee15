nextok_test(decode_test
  LAYER decode
  SOURCES
    constraints/healing_test.cpp
    constraints/masks_test.cpp
    loop/banned_strings_test.cpp
    loop/executor_test.cpp
    loop/lazy_device_test.cpp
    loop/pick_state_test.cpp
    loop/records_test.cpp
    loop/trace_test.cpp
    speculation/drafter_test.cpp
    speculation/rejection_test.cpp
    speculation/speculation_test.cpp
    speculation/suffix_index_test.cpp
    text/stops_test.cpp
    text/text_stream_test.cpp
    vocabulary/dry_breakers_test.cpp
  LIBRARIES nextok::decode Threads::Threads)

nextok_test(decode_test
  LAYER decode
  SOURCES
    breakers_test.cpp
    drafter_test.cpp
    executor_test.cpp
    healing_test.cpp
    lazy_device_test.cpp
    masks_test.cpp
    pick_state_test.cpp
    records_test.cpp
    rejection_test.cpp
    speculation_test.cpp
    suffix_index_test.cpp
    text_stream_test.cpp
    trace_test.cpp
  LIBRARIES nextok::decode Threads::Threads)

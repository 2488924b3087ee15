nextok_test(kv_test LAYER kv
  SOURCES
    attention/attention_test.cpp
    attention/window_test.cpp
    cache_test.cpp
    conformance/conformance_test.cpp
    storage/packing_test.cpp
    storage/save_test.cpp
    storage/sharing_test.cpp
  LIBRARIES nextok::kv Threads::Threads)

# Its own program, since it replaces operator new.
nextok_test(kv_allocation_test LAYER kv
  SOURCES allocation_test.cpp ../support/allocations.cpp
  LIBRARIES nextok::kv)

nextok_test_on_each_target(kv_attention kv kv_test *Attention*)

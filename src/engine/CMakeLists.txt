# All that knows a model only as a runtime::Runtime, which tests run under sanitizers with a fake.
nextok_library(engine_core
  SOURCES scheduler/admission.cpp scheduler/fair_queue.cpp scheduler/page_ledger.cpp
          scheduler/batcher.cpp scheduler/caches.cpp core.cpp scheduler/decoder.cpp scheduler/draft_model.cpp engine.cpp fingerprint.cpp
          scheduler/batch.cpp scheduler/prompt_scorer.cpp reply/reply_state.cpp sequence.cpp snapshot/snapshot.cpp snapshot/snapshot_file.cpp
          snapshot/snapshot_upgrade.cpp prompt/truncation.cpp
  PUBLIC nextok::decode nextok::io Threads::Threads PRIVATE fmt::fmt)

nextok_library(engine SOURCES autocomplete/branches.cpp chat/chat.cpp autocomplete/complete.cpp model.cpp open.cpp prompt/prompt.cpp
                              prompt/spelling.cpp reply/timings.cpp autocomplete/typed_prompt.cpp
                              autocomplete/last_typed.cpp scheduler/machine_memory.cpp model_hash.cpp
                              reply/structured.cpp
               PUBLIC nextok::engine_core nextok::grammar nextok::json nextok::runtime
               PRIVATE nextok::chat fmt::fmt)

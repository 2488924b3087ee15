# All that knows a model only as a runtime::Runtime, which tests run under sanitizers with a fake.
nextok_library(engine_core
  SOURCES admission.cpp fair_queue.cpp page_ledger.cpp
          batcher.cpp caches.cpp core.cpp decoder.cpp draft_model.cpp engine.cpp fingerprint.cpp
          batch.cpp prompt_scorer.cpp reply_state.cpp sequence.cpp snapshot.cpp snapshot_file.cpp
          snapshot_upgrade.cpp truncation.cpp
  PUBLIC nextok::decode Threads::Threads PRIVATE fmt::fmt)

nextok_library(engine SOURCES branches.cpp chat.cpp complete.cpp model.cpp open.cpp prompt.cpp
                              spelling.cpp timings.cpp typed_prompt.cpp answer_frame.cpp
                              last_typed.cpp machine_memory.cpp model_hash.cpp
                              structured.cpp
               PUBLIC nextok::engine_core nextok::grammar nextok::json nextok::runtime
               PRIVATE nextok::chat fmt::fmt)

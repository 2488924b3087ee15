# All that knows a model only as a runtime::Runtime, which tests run under sanitizers with a fake.
nextok_library(engine_core
  SOURCES
    core.cpp engine.cpp fingerprint.cpp job_setup.cpp options.cpp sequence.cpp
    prompt/truncation.cpp
    reply/reply_state.cpp
    scheduler/admission.cpp scheduler/batcher.cpp scheduler/draft_model.cpp scheduler/fair_queue.cpp
    scheduler/head_drafter.cpp scheduler/slot_forks.cpp
    scheduler/memory_fit.cpp scheduler/page_counter.cpp scheduler/reply_group.cpp
    scheduler/scheduler.cpp scheduler/slot_eviction.cpp scheduler/slot_pool.cpp
    scheduler/submission.cpp
    snapshot/snapshot.cpp snapshot/snapshot_file.cpp snapshot/snapshot_upgrade.cpp
  PUBLIC nextok::decode nextok::io Threads::Threads PRIVATE fmt::fmt)

nextok_library(engine
  SOURCES
    model.cpp model_hash.cpp open.cpp
    autocomplete/branches.cpp autocomplete/candidate_search.cpp autocomplete/complete.cpp
    autocomplete/encode_cache.cpp autocomplete/lattice.cpp autocomplete/suggestion.cpp
    autocomplete/surroundings.cpp autocomplete/typed_prompt.cpp
    batch/batch.cpp
    chat/chat.cpp chat/turn.cpp
    prompt/prompt.cpp
    reply/reader.cpp reply/report.cpp reply/stream.cpp reply/usage.cpp
    request/completion.cpp request/defaults.cpp request/limits.cpp request/options.cpp
    request/prepare.cpp
    score/prepare_scores.cpp score/score.cpp
  PUBLIC nextok::engine_core nextok::grammar nextok::json nextok::runtime
  PRIVATE nextok::chat fmt::fmt)

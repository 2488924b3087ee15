#include <utility>

#include "request.h"
#include "session.h"

namespace c = nextok::c;

struct nextok_sequence : c::Handle<c::Kind::sequence> {
  std::shared_ptr<c::SequenceState> state;
};

namespace {

// Gives one API call exclusive use of a sequence, and keeps its model loaded.
struct LockedSequence {
  explicit LockedSequence(nextok_sequence* handle)
      : state(c::handle_of(handle, "sequence").state),
        call(state->session),
        lock(call.lock_sequence(*state)),
        sequence(*state->sequence) {}

  template <class Snapshot>
  void restore(const Snapshot& snapshot, const char* cache_scope) const {
    sequence.restore(snapshot, {}, {.cache_scope = c::string_or(cache_scope)});
    state->cancel_flags.clear();
    state->warnings.clear();
  }

  std::shared_ptr<c::SequenceState> state;
  c::Session::CallGuard call;
  std::unique_lock<std::mutex> lock;
  nextok::Sequence& sequence;
};

struct BytesView : nextok_bytes {
  std::vector<std::byte> owned;
};

}  // namespace

nextok_status nextok_sequence_new(nextok_engine* engine, nextok_sequence** out) {
  return c::guard_out(out, [&] {
    const c::Session::CallGuard call(c::session_of(engine));
    return new nextok_sequence{{}, call.session().adopt(call.engine().sequence())};
  });
}

void nextok_sequence_free(nextok_sequence* sequence) { c::free_handle(sequence); }

nextok_status nextok_sequence_feed(nextok_sequence* sequence, const nextok_request* request) {
  return c::guard([&] {
    const LockedSequence locked(sequence);
    c::SequenceState& state = *locked.state;
    c::ReadRequest read = c::read_request(locked.call.engine(), request);
    // If feed() throws, the sequence may hold the old request or the new, so keep both flags alive.
    state.cancel_flags.push_back(read.cancel);
    try {
      locked.sequence.feed(read.request);
    } catch (const nextok::Cancelled&) {
      state.warnings = std::move(read.warnings);
      throw;
    }
    state.warnings = std::move(read.warnings);
    state.cancel_flags = {read.cancel};
  });
}

nextok_status nextok_sequence_next(nextok_sequence* sequence, const nextok_step** out) {
  return c::guard_out(out, [&] {
    const LockedSequence locked(sequence);
    c::SequenceState& state = *locked.state;
    state.step = locked.sequence.next();
    return state.step ? &state.step_view.emplace(*state.step) : nullptr;
  });
}

nextok_status nextok_sequence_run(nextok_sequence* sequence, nextok_step_callback on_step,
                                  void* user, nextok_reply** out) {
  return c::guard_out(out, [&] {
    const LockedSequence locked(sequence);
    return new c::ReplyView(locked.sequence.run(locked.call.callback(on_step, user)),
                            locked.state->warnings);
  });
}

nextok_status nextok_sequence_finish(nextok_sequence* sequence, nextok_reply** out) {
  return c::guard_out(out, [&] {
    const LockedSequence locked(sequence);
    return new c::ReplyView(locked.sequence.finish(), locked.state->warnings);
  });
}

nextok_status nextok_sequence_tokens(nextok_sequence* sequence, nextok_tokens** out) {
  return c::guard_out(out,
                      [&] { return c::new_tokens(LockedSequence(sequence).sequence.tokens()); });
}

nextok_status nextok_sequence_trim(nextok_sequence* sequence, size_t length) {
  return c::guard([&] { LockedSequence(sequence).sequence.trim(length); });
}

nextok_status nextok_sequence_fork(nextok_sequence* sequence, const uint32_t* choice,
                                   nextok_sequence** out) {
  return c::guard_out(out, [&] {
    const LockedSequence locked(sequence);
    const std::shared_ptr<c::SequenceState> copy = locked.call.session().adopt(
        locked.sequence.fork(choice != nullptr ? std::optional(*choice) : std::nullopt));
    copy->cancel_flags = locked.state->cancel_flags;
    copy->warnings = locked.state->warnings;
    return new nextok_sequence{{}, copy};
  });
}

nextok_status nextok_sequence_cancel(nextok_sequence* sequence) {
  return c::guard([&] {
    c::SequenceState& state = *c::handle_of(sequence, "sequence").state;
    const c::Session::CallGuard call(state.session);
    state.sequence->cancel();
  });
}

nextok_status nextok_sequence_save(nextok_sequence* sequence, nextok_bytes** out) {
  return c::guard_out(out, [&] {
    std::vector<std::byte> bytes = LockedSequence(sequence).sequence.save();
    return new BytesView{{bytes.data(), bytes.size()}, std::move(bytes)};
  });
}

void nextok_bytes_free(nextok_bytes* bytes) { delete static_cast<BytesView*>(bytes); }

nextok_status nextok_sequence_restore(nextok_sequence* sequence, const void* data, size_t size) {
  return nextok_sequence_restore_scoped(sequence, data, size, nullptr);
}

nextok_status nextok_sequence_restore_scoped(nextok_sequence* sequence, const void* data,
                                             size_t size, const char* cache_scope) {
  return c::guard([&] {
    LockedSequence(sequence).restore(c::span_of(static_cast<const std::byte*>(data), size, "data"),
                                     cache_scope);
  });
}

nextok_status nextok_sequence_save_file(nextok_sequence* sequence, const char* path) {
  return c::guard([&] { LockedSequence(sequence).sequence.save(c::string_of(path, "path")); });
}

nextok_status nextok_sequence_restore_file(nextok_sequence* sequence, const char* path) {
  return nextok_sequence_restore_file_scoped(sequence, path, nullptr);
}

nextok_status nextok_sequence_restore_file_scoped(nextok_sequence* sequence, const char* path,
                                                  const char* cache_scope) {
  return c::guard([&] {
    LockedSequence(sequence).restore(std::filesystem::path(c::string_of(path, "path")),
                                     cache_scope);
  });
}

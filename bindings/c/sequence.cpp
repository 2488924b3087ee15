#include <utility>

#include "request.h"
#include "session.h"

namespace c = nextok::c;

struct nextok_sequence : c::Handle<c::Kind::sequence> {
  std::shared_ptr<c::Slot> slot;
};

namespace {

// One call on a sequence, which has it to itself.
struct Turn {
  explicit Turn(nextok_sequence* handle)
      : slot(c::handle_of(handle, "sequence").slot),
        call(slot->session),
        lock(call.take_turn(*slot)),
        sequence(*slot->sequence) {}

  template <class Snapshot>
  void restore(const Snapshot& snapshot, const char* cache_scope) const {
    sequence.restore(snapshot, {}, {.cache_scope = c::string_or(cache_scope)});
    slot->flags.clear();
    slot->warnings.clear();
  }

  std::shared_ptr<c::Slot> slot;
  c::Session::Call call;
  std::unique_lock<std::mutex> lock;
  nextok::Sequence& sequence;
};

struct BytesView : nextok_bytes {
  std::vector<std::byte> owned;
};

}  // namespace

nextok_status nextok_sequence_new(nextok_engine* engine, nextok_sequence** out) {
  return c::give(out, [&] {
    const c::Session::Call call(c::session_of(engine));
    return new nextok_sequence{{}, call.session().adopt(call.engine().sequence())};
  });
}

void nextok_sequence_free(nextok_sequence* sequence) { c::free_handle(sequence); }

nextok_status nextok_sequence_feed(nextok_sequence* sequence, const nextok_request* request) {
  return c::guard([&] {
    const Turn turn(sequence);
    c::Slot& slot = *turn.slot;
    c::ReadRequest read = c::read_request(turn.call.engine(), request);
    // After a failure the sequence may have either request, so both flags stay.
    slot.flags.push_back(read.cancel);
    try {
      turn.sequence.feed(read.request);
    } catch (const nextok::Cancelled&) {
      slot.warnings = std::move(read.warnings);
      throw;
    }
    slot.warnings = std::move(read.warnings);
    slot.flags = {read.cancel};
  });
}

nextok_status nextok_sequence_next(nextok_sequence* sequence, const nextok_step** out) {
  return c::give(out, [&] {
    const Turn turn(sequence);
    c::Slot& slot = *turn.slot;
    slot.step = turn.sequence.next();
    return slot.step ? &slot.step_view.emplace(*slot.step) : nullptr;
  });
}

nextok_status nextok_sequence_run(nextok_sequence* sequence, nextok_step_callback on_step,
                                  void* user, nextok_reply** out) {
  return c::give(out, [&] {
    const Turn turn(sequence);
    return new c::ReplyView(turn.sequence.run(turn.call.callback(on_step, user)),
                            turn.slot->warnings);
  });
}

nextok_status nextok_sequence_finish(nextok_sequence* sequence, nextok_reply** out) {
  return c::give(out, [&] {
    const Turn turn(sequence);
    return new c::ReplyView(turn.sequence.finish(), turn.slot->warnings);
  });
}

nextok_status nextok_sequence_tokens(nextok_sequence* sequence, nextok_tokens** out) {
  return c::give(out, [&] { return c::new_tokens(Turn(sequence).sequence.tokens()); });
}

nextok_status nextok_sequence_trim(nextok_sequence* sequence, size_t length) {
  return c::guard([&] { Turn(sequence).sequence.trim(length); });
}

nextok_status nextok_sequence_fork(nextok_sequence* sequence, const uint32_t* choice,
                                   nextok_sequence** out) {
  return c::give(out, [&] {
    const Turn turn(sequence);
    const std::shared_ptr<c::Slot> copy = turn.call.session().adopt(
        turn.sequence.fork(choice != nullptr ? std::optional(*choice) : std::nullopt));
    copy->flags = turn.slot->flags;
    copy->warnings = turn.slot->warnings;
    return new nextok_sequence{{}, copy};
  });
}

nextok_status nextok_sequence_cancel(nextok_sequence* sequence) {
  return c::guard([&] {
    c::Slot& slot = *c::handle_of(sequence, "sequence").slot;
    const c::Session::Call call(slot.session);
    slot.sequence->cancel();
  });
}

nextok_status nextok_sequence_save(nextok_sequence* sequence, nextok_bytes** out) {
  return c::give(out, [&] {
    std::vector<std::byte> bytes = Turn(sequence).sequence.save();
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
    Turn(sequence).restore(c::span_of(static_cast<const std::byte*>(data), size, "data"),
                           cache_scope);
  });
}

nextok_status nextok_sequence_save_file(nextok_sequence* sequence, const char* path) {
  return c::guard([&] { Turn(sequence).sequence.save(c::string_of(path, "path")); });
}

nextok_status nextok_sequence_restore_file(nextok_sequence* sequence, const char* path) {
  return nextok_sequence_restore_file_scoped(sequence, path, nullptr);
}

nextok_status nextok_sequence_restore_file_scoped(nextok_sequence* sequence, const char* path,
                                                  const char* cache_scope) {
  return c::guard([&] {
    Turn(sequence).restore(std::filesystem::path(c::string_of(path, "path")), cache_scope);
  });
}

#include <nanobind/stl/optional.h>

#include "bindings/python/engine.h"
#include "bindings/python/task.h"

namespace nextok::python {
namespace {

struct SequenceHandle {
  struct State {
    CancelFlag load_cancelled;
    Sequence sequence;
  };

  SequenceHandle(const CancelFlag& load_cancelled, Sequence sequence)
      : state(std::make_shared<State>(State{load_cancelled, std::move(sequence)})) {}

  [[nodiscard]] Task* call(std::function<Task::Event(Sequence& sequence)> work) const {
    return new Task(
        [shared = state, work = std::move(work)](Task& /*task*/) { return work(shared->sequence); },
        [shared = state] { shared->sequence.cancel(); });
  }

  [[nodiscard]] Task* command(std::function<void(Sequence& sequence)> work) const {
    return call([work = std::move(work)](Sequence& sequence) {
      work(sequence);
      return Task::Event();
    });
  }

  std::shared_ptr<State> state;
};

Task::Event reply_event(Reply reply) {
  return [reply = std::move(reply)] { return reply_result(reply); };
}

Task::Event next_step(Sequence& sequence) {
  return [step = sequence.next()] { return step ? step_result(*step) : nb::none(); };
}

Task::Event save_bytes(Sequence& sequence) {
  return
      [saved = sequence.save()]() -> nb::object { return nb::bytes(saved.data(), saved.size()); };
}

Task* fork_of(const SequenceHandle& self, std::optional<std::uint32_t> choice) {
  return self.call([flag = self.state->load_cancelled, choice](Sequence& sequence) -> Task::Event {
    return [fork = SequenceHandle(flag, sequence.fork(choice))] {
      return nb::cast(SequenceHandle(fork));
    };
  });
}

Task* restore(const SequenceHandle& self, const nb::bytes& source, bool is_path, nb::handle scope) {
  return self.command(
      [bytes = std::string(source.c_str(), source.size()), is_path,
       options = RestoreOptions{read_text(scope, "cache_scope")}](Sequence& sequence) {
        if (is_path) {
          sequence.restore(std::filesystem::path(bytes), {}, options);
        } else {
          sequence.restore(std::as_bytes(std::span(bytes)), {}, options);
        }
      });
}

}  // namespace

nb::object to_sequence(const CancelFlag& load_cancelled, Sequence sequence) {
  return nb::cast(SequenceHandle(load_cancelled, std::move(sequence)));
}

void bind_sequence(nb::module_& module) {
  using Self = const SequenceHandle&;
  nb::class_<SequenceHandle>(module, "Sequence")
      .def("feed",
           [](Self self, const PreparedRequest& prepared) {
             return self.command([request = prepared.request](Sequence& s) { s.feed(request); });
           })
      .def("next", [](Self self) { return self.call(next_step); })
      .def("run",
           [](Self self) { return self.call([](Sequence& s) { return reply_event(s.run()); }); })
      .def("finish",
           [](Self self) { return self.call([](Sequence& s) { return reply_event(s.finish()); }); })
      .def("tokens",
           [](Self self) {
             return self.call([](Sequence& s) -> Task::Event {
               return [tokens = s.tokens()] { return to_list(tokens); };
             });
           })
      .def("trim",
           [](Self self, nb::handle length) {
             return self.command(
                 [kept = read_uint32(length, "length")](Sequence& s) { s.trim(kept); });
           })
      .def("fork", fork_of, nb::arg("choice").none())
      .def("cancel", [](Self self) { self.state->sequence.cancel(); })
      .def("snapshot", [](Self self) { return self.call(save_bytes); })
      .def("save",
           [](Self self, const nb::bytes& path) {
             return self.command([file = std::string(path.c_str(), path.size())](Sequence& s) {
               s.save(std::filesystem::path(file));
             });
           })
      .def("restore", restore);
}

}  // namespace nextok::python

// What Engine.batch() stands on.

#include "nextok/engine/batch.h"

#include <chrono>
#include <optional>
#include <utility>

#include "bindings/python/engine.h"

namespace nextok::python {
namespace {

struct BatchHandle {
  CancelFlag load_cancelled;   // It must outlive the engine.
  std::optional<Batch> batch;  // Empty once it is closed.
};

// A reply, or the InputError in its place. It is None after a short wait, in which Python could not
// notice Ctrl-C.
nb::object take_reply(BatchHandle& self) {
  const std::optional<BatchResult> result =
      without_gil([&] { return self.batch.value().take(std::chrono::milliseconds(20)); });
  if (!result) {
    return nb::none();
  }
  if (result->error) {
    try {
      std::rethrow_exception(result->error);
    } catch (const InputError& error) {
      return exception_for(error);
    }
  }
  nb::object reply = reply_result(result->replies.front());
  if (!result->messages.empty()) {
    reply.attr("message") = message_result(result->messages.front());
  }
  return reply;
}

}  // namespace

nb::object to_batch(const CancelFlag& load_cancelled, const Engine& engine) {
  return nb::cast(BatchHandle{load_cancelled, Batch(engine)});
}

void bind_batch(nb::module_& module) {
  nb::class_<BatchHandle>(module, "Batch")
      .def("has_room", [](const BatchHandle& self) { return self.batch.value().has_room(); })
      .def("add", [](BatchHandle& self,
                     PreparedRequest request) { self.batch.value().add(std::move(request)); })
      .def("skip",
           [](BatchHandle& self) {
             self.batch.value().add_error(
                 std::make_exception_ptr(InputError("the prompt was refused")));
           })
      .def("take", take_reply)
      .def("close", [](BatchHandle& self) { without_gil([&] { self.batch.reset(); }); });
}

}  // namespace nextok::python

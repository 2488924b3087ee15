#include "nextok/grammar.h"

#include "bindings/python/arrays.h"
#include "bindings/python/module.h"
#include "nextok/tokenizer.h"

// What nextok/grammar.py stands on.
namespace nextok::python {
namespace {

template <Grammar (*kCompile)(std::string_view)>
Grammar from_text(nb::handle text, const char* name) {
  const std::string bytes = read_text(text, name);
  return without_gil([&] { return kCompile(bytes); });
}

Grammar from_json_schema(nb::handle schema, bool strict, bool open_objects) {
  const std::string text = read_text(schema, "schema");
  return without_gil([&] { return Grammar::from_json_schema(text, strict, open_objects); });
}

Grammar from_choices(nb::handle given) {
  const std::optional<nb::list> list = as_list(given);
  if (!list) {
    throw InputError(must_be("choices", "a list of strings", given));
  }
  std::vector<std::string> texts;
  for (const nb::handle text : *list) {
    texts.push_back(read_text(text, "each choice"));
  }
  return without_gil([&] { return Grammar::from_choices(texts); });
}

bool accepts(const Grammar& grammar, nb::handle text) {
  const std::string bytes = read_text(text, "text");
  return without_gil([&] { return grammar.accepts(bytes); });
}

void make_index(TokenIndex* self, const Vocabulary& vocabulary, const Tokenizer* tokenizer) {
  const auto encoder = tokenizer != nullptr ? tokenizer->continuation_encoder() : nullptr;
  new (self) TokenIndex(without_gil([&] { return TokenIndex(vocabulary, encoder); }));
}

class PyMatcher {
 public:
  PyMatcher(const Grammar& grammar, const TokenIndex& index)
      : matcher_(std::make_unique<Matcher>(grammar, index)) {}

  void fill_mask(nb::handle given) {
    const Array mask(given, "mask", true);
    if (mask.element() != Element::word || mask.axes() != 1 || mask.stride(0) != 4 ||
        reinterpret_cast<std::uintptr_t>(mask.data()) % 4 != 0) {
      mask.refuse("one row of adjacent int32 or uint32");
    }
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::write);
    without_gil([&] {
      matcher_->fill_mask({reinterpret_cast<std::uint32_t*>(mask.data()), mask.size(0)});
    });
  }

  // The other calls are too short to be worth releasing the GIL for.
  Matcher& get() {
    const BorrowGuard borrow(borrows_, BorrowGuard::Kind::write);
    return *matcher_;
  }

  PyMatcher fork() { return PyMatcher(get().fork()); }

  SharedConstraint for_a_loop() {
    if (get().size() != 0) {
      throw InputError("mask must be a Matcher that has no tokens, since a loop starts a reply");
    }
    return {get().fork()};
  }

 private:
  explicit PyMatcher(std::unique_ptr<Matcher> matcher) : matcher_(std::move(matcher)) {}

  std::unique_ptr<Matcher> matcher_;
  int borrows_ = 0;
};

}  // namespace

void bind_grammar(nb::module_& module) {
  const auto any = [](const char* name) { return nb::arg(name).none(); };
  nb::class_<Grammar>(module, "Grammar")
      .def_static("from_json_schema", from_json_schema)
      .def_static(
          "from_gbnf", [](nb::handle text) { return from_text<Grammar::from_gbnf>(text, "text"); },
          any("text"))
      .def_static(
          "from_regex",
          [](nb::handle text) { return from_text<Grammar::from_regex>(text, "pattern"); },
          any("pattern"))
      .def_static("from_choices", from_choices, any("choices"))
      .def("accepts", accepts, any("text"))
      .def("warnings", [](const Grammar& self) { return to_list(std::span(self.warnings())); })
      .def("gbnf",
           [](const Grammar& self) { return to_str(without_gil([&] { return self.gbnf(); })); });
  nb::class_<TokenIndex>(module, "TokenIndex")
      .def("__init__", make_index, nb::arg("vocabulary"), any("tokenizer"));
  nb::class_<PyMatcher>(module, "Matcher")
      .def(nb::init<const Grammar&, const TokenIndex&>())
      .def("fill_mask", &PyMatcher::fill_mask, any("mask"))
      .def(
          "advance",
          [](PyMatcher& self, nb::handle token) {
            const Token id = read_token(token, "token");
            self.get().advance(id);
          },
          any("token"))
      .def(
          "rollback",
          [](PyMatcher& self, nb::handle size) {
            const std::size_t kept = read_uint32(size, "size");
            self.get().rollback(kept);
          },
          any("size"))
      .def("__len__", [](PyMatcher& self) { return self.get().size(); })
      .def("fork", &PyMatcher::fork)
      .def("is_complete", [](PyMatcher& self) { return self.get().is_complete(); })
      .def("forced_bytes", [](PyMatcher& self) { return to_bytes(self.get().forced_bytes()); })
      .def("forced_tokens", [](PyMatcher& self) { return to_list(self.get().forced_tokens()); })
      .def("for_a_loop", &PyMatcher::for_a_loop);
}

}  // namespace nextok::python

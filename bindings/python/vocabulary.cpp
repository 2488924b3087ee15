#include "nextok/decode/vocabulary.h"

#include "base/check_settings.h"
#include "bindings/python/module.h"
#include "bindings/python/values.h"
#include "nextok/decode/text_stream.h"

namespace nextok::python {
namespace {

void read_pair(nb::handle given, std::string_view name, std::string& open, std::string& close) {
  if (given.is_none()) {
    return;
  }
  const std::optional<nb::list> pair = as_list(given);
  if (!pair || pair->size() != 2) {
    throw InputError(must_be(name, "the texts that open and close it", given));
  }
  open = read_text((*pair)[0], name);
  close = read_text((*pair)[1], name);
}

void make_vocabulary(Vocabulary* self, const nb::iterable& tokens, nb::handle end,
                     nb::handle control, nb::handle unused, nb::handle reasoning,
                     nb::handle tool_call, bool adds_space_prefix) {
  std::vector<TokenInfo> infos;
  for (const nb::handle token : tokens) {
    if (!nb::isinstance<nb::bytes>(token)) {
      throw InputError(must_be("token " + std::to_string(infos.size()), "bytes", token));
    }
    const auto bytes = nb::borrow<nb::bytes>(token);
    infos.push_back({.bytes = std::string(bytes.c_str(), bytes.size())});
  }
  const auto mark = [&](nb::handle ids, std::string_view name, TokenKind kind) {
    for (const Token id : read_tokens(ids, name)) {
      base::check_id(name, id, infos.size());
      infos[static_cast<std::size_t>(id)].kind = kind;
    }
  };
  mark(unused, "unused", TokenKind::unused);
  mark(control, "control", TokenKind::control);
  mark(end, "end", TokenKind::end);
  const VocabularyOptions options = {read_markers(reasoning, tool_call), adds_space_prefix};
  new (self) Vocabulary(without_gil([&] { return Vocabulary(infos, options); }));
}

nb::object text_of(const Vocabulary& vocabulary, nb::handle tokens) {
  TextStream stream(vocabulary, {.starts_text = true});
  for (const Token token : read_tokens(tokens, "tokens")) {
    base::check_id("tokens", token, vocabulary.size());
    stream.push(token);
  }
  stream.flush();
  return to_str(stream.text());
}

nb::object bytes_of(const Vocabulary& vocabulary, std::int64_t token) {
  if (token < 0 || std::cmp_greater_equal(token, vocabulary.size())) {
    throw nb::index_error("the token is outside the vocabulary");
  }
  return to_bytes(vocabulary.bytes(static_cast<Token>(token)));
}

}  // namespace

RegionMarkers read_markers(nb::handle reasoning, nb::handle tool_call) {
  RegionMarkers markers;
  read_pair(reasoning, "reasoning", markers.reasoning_open, markers.reasoning_close);
  read_pair(tool_call, "tool_call", markers.tool_call_open, markers.tool_call_close);
  return markers;
}

void bind_vocabulary(nb::module_& module) {
  const auto no_ids = [](const char* name) { return nb::arg(name) = nb::make_tuple(); };
  nb::class_<Vocabulary>(module, "Vocabulary")
      .def("__init__", make_vocabulary, nb::arg("tokens"), nb::kw_only(), no_ids("end"),
           no_ids("control"), no_ids("unused"), none_arg("reasoning"), none_arg("tool_call"),
           nb::arg("adds_space_prefix") = false)
      .def("__len__", &Vocabulary::size)
      .def("__getitem__", bytes_of)
      .def("text", text_of, nb::arg("tokens"));
}

}  // namespace nextok::python

#include "bindings/python/keywords.h"

#include <cmath>

#include "nextok/sampling/stateful_samplers.h"

namespace nextok::python {

std::optional<std::string> check_other_keyword(nb::handle key, nb::handle value) {
  const std::string name = read_text(key, "a keyword");
  const StatefulKey* stateful = find_stateful(name);
  if (stateful == nullptr) {
    throw SettingError(name, ReplySettings::knows(name)
                                 ? name + " is a setting of a whole reply, and cannot apply here"
                                 : "unknown setting " + repr_of(key));
  }
  if (value.is_none()) {
    return std::nullopt;
  }
  stateful->check(Keyword<double>::read(value).value_or(std::nan("")), repr_of(value));
  return stateful->only_tunes ? std::optional(stateful->warning()) : std::nullopt;
}

DraftMode read_draft_mode(nb::handle value) {
  const std::optional<DraftMode> mode = Keyword<DraftMode>::read(value);
  if (!mode) {
    throw SettingError(must_be("draft_mode", "match, coupled or rejection", value));
  }
  return *mode;
}

}  // namespace nextok::python

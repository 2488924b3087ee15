#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nextok::model::hub {

// What an address on the hub points to, in the short form `owner/name[@revision][:file]`, which is
// not checked yet. Nothing if `text` is not an address. Throws InputError for one on another host,
// so that an address only ever names a model, and never decides where a request goes.
std::optional<std::string> name_in_address(std::string_view text);

}  // namespace nextok::model::hub

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <sstream>

#include "chat/jinja/access.h"
#include "chat/jinja/arguments.h"
#include "chat/jinja/print.h"

namespace nextok::chat::jinja {
namespace {

Value range(const Value& /*name*/, const Arguments& arguments) {
  const auto [first, second, third] = arguments.bind({"", "", ""}, 1);
  const Integer start = second ? arguments.whole(first, 0) : 0;
  const Integer stop = arguments.whole(second ? second : first, 0);
  const Integer step = arguments.whole(third, 1);
  if (step == 0) {
    fail({"the step of 'range' is zero"});
  }
  const Mark mark = std::max(second ? first->mark() : Mark::own, third ? third->mark() : Mark::own);
  List items;
  for (Integer at = start; step > 0 ? at < stop : at > stop; at += step) {
    if (items.size() == kMaxRange) {
      fail({"'range' exceeds the limit of ", std::to_string(kMaxRange), " numbers"});
    }
    items.push_back(Value::integer(at, mark));
  }
  return Value(items, Kind::range);
}

template <Kind Made>
Value make_dict(const Value& /*name*/, const Arguments& arguments) {
  auto dict = std::make_shared<Dict>();
  const auto set = [&](const Value& key, const Value& value) {
    Made == Kind::dict ? dict->set(key, value) : set_in_namespace(*dict, key, value);
  };
  if (arguments.positional.size() > 1) {
    fail({"'", arguments.callee, "' got too many arguments"});
  }
  for (const Value& source : arguments.positional) {
    require_defined(source);
    for (const Value& entry : source.is(Kind::dict) ? pairs_of(source.dict()) : iterate(source)) {
      const List pair = iterate(entry);
      if (pair.size() != 2) {
        fail({"'", arguments.callee, "' needs a dict or pairs"});
      }
      set(pair[0], pair[1]);
    }
  }
  for (const auto& [key, value] : arguments.keywords) {
    set(key, value);
  }
  return Value(dict, Made);
}

Value joiner(const Value& /*name*/, const Arguments& arguments) {
  const auto [given] = arguments.bind({"sep"});
  const Value separator = given ? *given : string_value(", ", Mark::own);
  return Value::function(
      [separator, is_used = false](const Arguments& none) mutable {
        none.expect_none();
        return std::exchange(is_used, true) ? separator : Value(Text());
      },
      separator.depth());
}

Value raise_exception(const Value& /*name*/, const Arguments& arguments) {
  fail({to_text(*arguments.bind({"message"}, 1)[0]).view()});
}

void put_directive(std::ostream& out, const std::tm& time, std::string_view directive) {
  const char letter = directive.back();
  if (letter == 'z' || letter == 'Z') {
    return;  // Python's now() has no time zone.
  }
  const bool is_unpadded = directive.size() == 3;
  const std::string_view known = is_unpadded ? "deHIjmMS" : "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyY%";
  if (directive.size() < 2 || known.find(letter) == std::string_view::npos) {
    unsupported({"the directive '", static_cast<unsigned char>(letter) < 0x80 ? directive : "%",
                 "' of 'strftime_now'"});
  }
  std::ostringstream field;
  field.imbue(std::locale::classic());
  field << std::put_time(&time, std::string{'%', letter}.c_str());
  const std::string text = field.str();
  out << text.substr(is_unpadded ? std::min(text.find_first_not_of("0 "), text.size() - 1) : 0);
}

Value strftime_now(const Value& /*name*/, const Arguments& arguments) {
  const Text format = arguments.text(*arguments.bind({"format"}, 1)[0]);
  const std::time_t now = std::time(nullptr);
  std::tm time = {};
  localtime_r(&now, &time);
  spend(32 * format.size());
  std::ostringstream out;
  for (std::string_view rest = format.view(); !rest.empty();) {
    std::size_t size = 1;
    if (rest[0] == '%') {
      size = std::min<std::size_t>(rest.starts_with("%-") ? 3 : 2, rest.size());
      put_directive(out, time, size == 1 ? "%?" : rest.substr(0, size));
    } else {
      out << rest[0];
    }
    rest.remove_prefix(size);
  }
  return string_value(out.str(), format.has_data() ? Mark::data : Mark::own);
}

Value refuse(const Value& name, const Arguments& /*arguments*/) {
  unsupported({"the function '", name.view(), "'"});
}

constexpr NamedBuiltin kGlobals[] = {
    {"cycler", refuse},
    {"dict", make_dict<Kind::dict>},
    {"joiner", joiner},
    {"lipsum", refuse},
    {"namespace", make_dict<Kind::name_space>},
    {"raise_exception", raise_exception},
    {"range", range},
    {"strftime_now", strftime_now},
};

}  // namespace

Value find_global(const Value& name) {
  const Builtin run = find_builtin(kGlobals, name.view());
  return run ? Value::function([=](const Arguments& arguments) { return run(name, arguments); })
             : Value::undefined(name);
}

}  // namespace nextok::chat::jinja

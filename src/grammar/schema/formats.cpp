#include "grammar/schema/formats.h"

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "grammar/automata/regex.h"

namespace nextok::grammar {
namespace {

// `valid` is what the format's standard allows. `usual` is a part of that which common parsers
// take too, and which ends, so that a model cannot run on in it. With no `valid`, only the usual
// forms come.
struct Patterns {
  std::string valid;
  std::string usual = {};
  Count length = {};
};

using Formats = std::map<std::string_view, Patterns>;

void add_times(Formats& formats) {
  const std::string leap_year =
      R"(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)";
  const std::string date = R"((?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|)"
                           R"((0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|()" +
                           leap_year + ")-02-29)";
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time =
      fmt::format(R"(({0}:[0-5]\d(\.\d+)?([Zz]|[+-]{0})|23:59:60(\.\d+)?([Zz]|[+-]00:00)))", clock);
  const std::string usual_time = R"(.{6}[0-5]\d(\.\d{1,6})?(Z|[+-].*))";
  const std::string hours = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  formats["date"] = {date, "[1-9].*"};
  formats["time"] = {time, usual_time};
  formats["date-time"] = {date + "[Tt]" + time, "[1-9].{9}T" + usual_time};
  formats["duration"] = {
      fmt::format(R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({0})?|{0}|\d+W))", hours),
      R"(P(\d{1,4}[YMW]|\d{1,6}D)*(T(\d{1,6}[HMS])+)?)"};
}

std::string ipv4_pattern() {
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  return fmt::format(R"({0}(\.{0}){{3}})", octet);
}

std::string ipv6_pattern() {
  const std::string ipv4 = ipv4_pattern();
  const std::string group = R"([\da-fA-F]{1,4})";
  // Either there are eight groups, or :: stands for one or more. An IPv4 address counts as two.
  std::string ipv6 = fmt::format("({0}:){{6}}({0}:{0}|{1})", group, ipv4);
  for (int before = 0; before <= 7; ++before) {
    ipv6 += before == 0 ? "|::(" : fmt::format("|({}:){{{}}}:(", group, before);
    ipv6 += before < 7 ? fmt::format("|({0}:){{0,{1}}}{0}", group, 6 - before) : "";
    ipv6 += before < 6 ? fmt::format("|({}:){{0,{}}}{})", group, 5 - before, ipv4) : ")";
  }
  return ipv6;
}

void add_addresses(Formats& formats) {
  const std::string ipv4 = ipv4_pattern();
  const std::string ipv6 = ipv6_pattern();
  const std::string with4 = ipv4 + R"((/([12]?\d|3[0-2]))?)";
  const std::string with6 = "(" + ipv6 + R"()(/([1-9]?\d|1[01]\d|12[0-8]))?)";
  // A network has no bits after its prefix.
  const std::string network4 = R"(\d+\.(0\.0\.0/8|\d+\.(0\.0/16|\d+\.(0/24|\d+/32))))";
  const std::string network6 = R"(\w+:(:/16|\w+:(:/32|\w+:(:/48|\w+::/64))))";
  formats["ipv4"] = {ipv4};
  formats["ipv6"] = {ipv6};
  formats["ipvanyaddress"] = {ipv4 + "|" + ipv6};
  formats["ipv4interface"] = {with4};
  formats["ipv6interface"] = {with6};
  formats["ipvanyinterface"] = {with4 + "|" + with6};
  formats["ipv4network"] = {with4, network4};
  formats["ipv6network"] = {with6, network6};
  formats["cidrv4"] = {"(?=.*/)" + with4};
  formats["cidrv6"] = {"(?=.*/)" + with6};
  formats["ipvanynetwork"] = {with4 + "|" + with6, network4 + "|" + network6};
}

void add_names(Formats& formats) {
  const std::string label = R"([a-zA-Z\d]([a-zA-Z\d-]{0,61}[a-zA-Z\d])?)";
  const std::string host = fmt::format(R"({0}(\.{0})*)", label);
  const std::string usual_label = R"([a-zA-Z\d](-?[a-zA-Z\d]){0,24})";
  const std::string domain = "(" + usual_label + R"(\.){1,3}[a-z]{2,12})";
  const std::string atom = R"([\w!#$%&'*+/=?^`{|}~-]+)";
  const std::string usual_email = R"(\w([.+-]?\w){0,30}@)" + domain;
  formats["hostname"] = {host, "(" + usual_label + R"(\.){0,3})" + usual_label, {0, 253}};
  formats["email"] = {
      fmt::format(R"(({0}(\.{0})*|"([ !#-\[\]-~]|\\[ -~])*")@({1}|\[({2}|IPv6:({3}))\]))", atom,
                  host, ipv4_pattern(), ipv6_pattern()),
      usual_email};
  formats["idn-hostname"] = {"", formats["hostname"].usual};
  formats["idn-email"] = {"", usual_email};
  formats["name-email"] = {"", "[a-zA-Z]( ?[a-zA-Z]){0,40} <" + usual_email + ">"};

  const std::string path = R"(([\w.~!$&'()*+,;=:@/-]|%[\dA-F]{2}){0,200})";
  const std::string usual_rest = fmt::format(R"((:[1-9]\d{{1,3}})?(/{0})?(\?{0})?(#{0})?)", path);
  const std::string scheme = R"([a-zA-Z][a-zA-Z\d+.-]*)";
  for (const auto& [name, reference, more] :
       {std::tuple("uri", "uri-reference", ""),
        std::tuple("iri", "iri-reference", R"(\u00A0-\u{10FFFF})")}) {
    const std::string plain = fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[\da-fA-F]{{2}}))", more);
    const std::string server = fmt::format(
        R"(//(({0}|:)*@)?({0}*|\[({1})\])(:\d*)?(/({0}|[:@/])*)?)", plain, ipv6_pattern());
    const std::string tail = fmt::format(R"((\?({0}|[:@/?])*)?(#({0}|[:@/?])*)?)", plain);
    const std::string uri =
        fmt::format("{0}:({1}|(?!//)({2}|[:@/])*){3}", scheme, server, plain, tail);
    formats[name] = {uri, fmt::format("https?://{}{}", domain, usual_rest)};
    formats[reference] = {
        fmt::format("{0}|({1}|(?!//)({2}|@)*(/({2}|[:@/])*)?){3}", uri, server, plain, tail)};
  }
  formats["multi-host-uri"] = {"", R"([a-z][a-z\d+]{0,24}://)" + domain + usual_rest};
  const std::string variable = R"(\w+(\.\w+)*(:[1-9]\d{0,3}|\*)?)";
  formats["uri-template"] = {fmt::format(
      R"(([^\0- "'%<>\\^`{{|}}\x7F]|%[\da-fA-F]{{2}}|\{{[+#./;?&]?{0}(,{0})*\}})*)", variable)};
}

Formats all_formats() {
  Formats formats;
  add_times(formats);
  add_addresses(formats);
  add_names(formats);
  const std::string hex = R"([\da-fA-F])";
  formats["uuid"] = formats["guid"] = {fmt::format("{0}{{8}}(-{0}{{4}}){{3}}-{0}{{12}}", hex)};
  for (const std::string_view name :
       {"uuid1", "uuid3", "uuid4", "uuid5", "uuid6", "uuid7", "uuid8"}) {
    formats[name] = {
        fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-[89abAB]{0}{{3}}-{0}{{12}}", hex, name.back())};
  }
  const std::string pointer = "(/([^~]|~[01])*)?";
  formats["json-pointer"] = {pointer};
  formats["relative-json-pointer"] = {R"((0|[1-9]\d*)(#|)" + pointer + ")"};
  const auto base64 = [](std::string_view digit, std::string_view padding) {
    return fmt::format("({0}{{4}})*({0}{{2}}(==){1}|{0}{{3}}={1})?", digit, padding);
  };
  formats["base64"] = {base64(R"([A-Za-z\d+/])", "")};
  formats["base64url"] = {base64(R"([\w-])", "?"), "(....)*"};
  formats["fraction"] = {"", R"(-?\d{1,18}(/[1-9]\d{0,17})?)"};
  // Valid expressions are no regular language. These have groups one deep.
  const std::string piece =
      R"((([^\\^$*+?()[\]{}|]|\\[dDwWsStn\W]|\[\^?(a-z|A-Z|0-9|[\w .,@+]|\\[dws\W])+-?\])([*+?]|\{\d{1,2}\})?|[$^|]))";
  formats["regex"] = {"", fmt::format(R"(({0}|\((\?:)?{0}*\)[*+?]?)*)", piece)};
  return formats;
}

}  // namespace

Format format_named(std::string_view name) {
  static const Formats formats = all_formats();
  static std::mutex mutex;
  static std::map<std::string_view, Format> built;
  const auto found = formats.find(name);
  if (found == formats.end()) {
    return {};
  }
  const std::scoped_lock lock(mutex);
  if (!built.contains(name)) {
    const auto& [valid, usual, length] = found->second;
    TextSet set = {dfa_of_regex(valid.empty() ? usual : valid), length};
    if (!valid.empty() && !usual.empty()) {
      Budget budget;
      set.usual = intersection(set.dfa, dfa_of_regex(usual), budget);
      set.is_whole_format = true;
    }
    built[found->first] = {set, !valid.empty()};
  }
  return built.at(name);
}

}  // namespace nextok::grammar

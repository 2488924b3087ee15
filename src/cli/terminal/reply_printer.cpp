#include "cli/terminal/reply_printer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>

#include "cli/terminal/console.h"
#include "nextok/json/text.h"

namespace nextok::cli {
namespace {

bool colours_are_wanted() {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return (no_color == nullptr || *no_color == '\0') &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::string_view colour_of(double logprob) {
  const double probability = std::exp(logprob);
  if (probability >= 0.7) {
    return "\x1b[32m";
  }
  return probability >= 0.3 ? "\x1b[33m" : "\x1b[31m";
}

// A line for each token: its text and raw logprob, then those of its alternatives.
std::string table_of(const LogprobReport& report) {
  std::string table;
  for (const TokenRecord& record : report.tokens) {
    table += fmt::format("{} {:.4f}", record.redacted() ? "(reasoning)" : json::dump(record.bytes),
                         record.raw.logprob);
    for (const Alternative& alternative : record.raw.alternatives) {
      table += fmt::format("\t{} {:.4f}", json::dump(alternative.bytes), alternative.logprob);
    }
    table += "\n";
  }
  return table;
}

}  // namespace

ReplyPrinter::ReplyPrinter()
    : on_terminal_(isatty(STDOUT_FILENO) != 0), colours_(on_terminal_ && colours_are_wanted()) {}

ReplyPrinter::~ReplyPrinter() {
  if (line_open_ && on_terminal_) {
    log("");
  }
}

void ReplyPrinter::add(const Step& step) {
  if (step.text.empty()) {
    return;
  }
  line_open_ = true;
  printed_ += step.text.size();
  print(step.text, colours_ && step.record ? colour_of(step.record->raw.logprob) : "");
}

void ReplyPrinter::add_rest(std::string_view text) {
  add({.text = std::string(text.substr(printed_))});
}

void ReplyPrinter::finish(const DecodeResult& result) {
  line_open_ = false;
  print("\n");
  if (!result.logprobs) {
    return;
  }
  const LogprobReport& report = *result.logprobs;
  if (!colours_ || (!report.tokens.empty() && !report.tokens.back().raw.alternatives.empty())) {
    print(table_of(report));
  }
  log(fmt::format("logprobs of {} tokens: mean {:.4f}, min {:.4f}", report.count, report.raw.mean,
                  report.raw.min));
}

}  // namespace nextok::cli

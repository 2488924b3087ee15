#include "chat/jinja/budget.h"

#include <algorithm>

#include "base/utf8.h"
#include "nextok/error.h"

namespace nextok::chat::jinja {
namespace {

thread_local Budget* current = nullptr;

// A part may be a user's text, of any length and with line breaks.
std::string one_line(std::initializer_list<std::string_view> parts) {
  constexpr std::size_t kMaxPartLength = 1000;
  std::string line;
  for (const std::string_view part : parts) {
    for (std::size_t i = 0; i < part.size(); ++i) {
      const auto byte = static_cast<unsigned char>(part[i]);
      if (i >= kMaxPartLength && !base::is_continuation(part[i])) {
        line += "...";
        break;
      }
      line += byte < ' ' ? ' ' : part[i];
    }
  }
  return line;
}

}  // namespace

void throw_at(int line, const Failure& failure) {
  const std::string place = line > 0 ? ", line " + std::to_string(line) : "";
  throw InputError("chat template" + place + ": " + failure.what());
}

void fail(std::initializer_list<std::string_view> parts) { throw Failure(one_line(parts)); }

void unsupported(std::initializer_list<std::string_view> parts) {
  throw Failure(one_line(parts) + " is not supported");
}

Budget::Budget(const Limits& limits) : limits_(limits) { current = this; }

Budget::~Budget() { current = nullptr; }

void Budget::check() {
  if (limits_.cancel != nullptr && *limits_.cancel) {
    throw Cancelled();
  }
  if (steps_ > limits_.steps) {
    fail({"rendering exceeds the limit of ", std::to_string(limits_.steps), " steps"});
  }
  constexpr std::uint64_t kStepsBetweenChecks = 4096;
  next_check_ = std::min(steps_ + kStepsBetweenChecks, limits_.steps);
}

void spend(std::uint64_t steps) {
  if (current) {
    current->spend(steps);
  }
}

Allocation::Allocation() : budget_(current) {
  constexpr std::size_t kSmallestObject = 128;
  grow(kSmallestObject);
}

Allocation::~Allocation() {
  if (budget_) {
    budget_->memory_ -= bytes_;
  }
}

void Allocation::grow(std::size_t bytes) {
  if (!budget_) {
    return;
  }
  budget_->spend(1 + bytes / 64);
  if (bytes > budget_->limits_.memory - budget_->memory_) {
    fail({"rendering exceeds the limit of ", std::to_string(budget_->limits_.memory),
          " bytes of memory"});
  }
  budget_->memory_ += bytes;
  bytes_ += bytes;
}

void Level::too_deep(int limit, std::string_view what) {
  fail({what, " exceeds the limit of ", std::to_string(limit), " levels"});
}

}  // namespace nextok::chat::jinja

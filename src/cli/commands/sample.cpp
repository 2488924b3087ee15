#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/files/npy.h"
#include "cli/files/text_input.h"
#include "nextok/json/logprobs.h"
#include "nextok/json/options.h"
#include "nextok/sampling.h"

namespace nextok::cli {
namespace {

using json::Json;

// The rows of logits, and the mask of each.
class Rows {
 public:
  explicit Rows(const SampleArguments& arguments)
      : logits_(arguments.logits, "logits file", {"f4", "f2"}) {
    if (vocabulary() > kMaxVocabulary) {
      throw InputError(fmt::format("{} has rows of {}, and the most is {}", logits_.name(),
                                   vocabulary(), kMaxVocabulary));
    }
    if (!arguments.masks) {
      return;
    }
    masks_.emplace(*arguments.masks, "mask file",
                   std::initializer_list<std::string_view>{"u4", "i4"});
    const std::size_t words = mask_words(vocabulary());
    if (masks_->columns() != words || (masks_->rows() != 1 && masks_->rows() != size())) {
      throw InputError(fmt::format("{} has the shape ({}, {}); these logits need ({}, {}) or ({},)",
                                   masks_->name(), masks_->rows(), masks_->columns(), size(), words,
                                   words));
    }
  }

  [[nodiscard]] std::size_t size() const { return logits_.rows(); }
  [[nodiscard]] std::size_t vocabulary() const { return logits_.columns(); }

  Logits logits(std::size_t row) {
    return logits_.element_size() == sizeof(float) ? Logits(logits_.read(row, singles_))
                                                   : Logits(logits_.read(row, halves_));
  }

  TokenMask mask(std::size_t row) {
    return masks_ ? masks_->read(masks_->rows() == 1 ? 0 : row, words_) : TokenMask();
  }

 private:
  NpyReader logits_;
  std::optional<NpyReader> masks_;
  std::vector<float> singles_;
  std::vector<Float16> halves_;
  std::vector<std::uint32_t> words_;
};

PickSettings read_pick_options(const Json& fields, const Json& defaults) {
  PickSettings options;
  PickSettings weaker;
  json::read_options(fields, options);
  json::read_options(defaults, weaker, Source::server);
  options.fill_from(weaker);
  const auto& settings = options.part<SamplingSettings>();
  // No vocabulary is at hand to spell them. Breakers that are given are refused by the sampler.
  if (settings.dry_multiplier > 0 && !options.is_given("dry_sequence_breakers")) {
    options.set(&SamplingSettings::dry_sequence_breakers, {}, Source::fallback);
    if (settings.dry_breaker_tokens.empty()) {
      options.warn(
          "the default dry_sequence_breakers need a vocabulary: give ids in dry_breaker_tokens");
    }
  }
  return options;
}

// One request, over the defaults that the flags give.
class PickRequest {
 public:
  PickRequest(const Json& fields, const Json& defaults, std::size_t vocabulary)
      : options_(read_pick_options(fields, defaults)),
        warnings_(options_.check()),
        sampler_(options_.part<SamplingSettings>()),
        history_(sampler_.settings()) {
    sampler_.check_vocabulary(vocabulary);
    const auto find = [&](std::string_view key) {
      const Json* value = json::given(fields, key);
      return value != nullptr ? value : json::given(defaults, key);
    };
    history_ = History(sampler_.settings(), read_tokens(find, "prompt_tokens", vocabulary));
    for (const Token token : read_tokens(find, "reply_tokens", vocabulary)) {
      history_.push(token);
    }
    row_ = read_count(find, "row").value_or(0);
    position_ = read_count(find, "position").value_or(history_.size());
    choice_ = read_count(find, "choice").value_or(0);
    alternatives_ = read_count(find, "logprobs");
  }

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  // Picks from the request's row, and moves on to the next row as a generation would.
  Json step(Rows& rows) {
    if (position_ > kMaxCount) {
      throw InputError(fmt::format("position {} is beyond {}", position_, kMaxCount));
    }
    const Logits logits = rows.logits(row_);
    Logprobs logprobs;
    const Token token = sampler_.pick(
        logits, {&history_, static_cast<std::uint32_t>(position_), choice_, rows.mask(row_)},
        {.raw = alternatives_ ? &logprobs : nullptr,
         .alternatives = std::min<std::size_t>(alternatives_.value_or(0), logits.size())});
    history_.push(token);
    ++position_;
    ++row_;
    Json answer = alternatives_ ? json::write(token, logprobs) : Json{{"token", token}};
    if (!options_.is_given("seed") && uses_seed(sampler_.settings())) {
      answer["seed"] = sampler_.seed();
    }
    return answer;
  }

 private:
  static constexpr std::uint32_t kMaxCount = std::numeric_limits<std::uint32_t>::max();

  static std::optional<std::uint32_t> read_count(const auto& find, std::string_view key) {
    const Json* value = find(key);
    if (value == nullptr) {
      return std::nullopt;
    }
    std::int64_t count = 0;
    json::read(*value, {key, "an integer from 0 to 4294967295", {0, kMaxCount}}, count);
    return static_cast<std::uint32_t>(count);
  }

  static std::vector<Token> read_tokens(const auto& find, std::string_view key,
                                        std::size_t vocabulary) {
    std::vector<Token> tokens;
    if (const Json* value = find(key)) {
      json::read(*value, {key}, tokens);
    }
    for (const Token token : tokens) {
      if (std::cmp_greater_equal(token, vocabulary)) {
        throw InputError(
            fmt::format("{} has {}, outside the vocabulary of {}", key, token, vocabulary));
      }
    }
    return tokens;
  }

  PickSettings options_;
  std::vector<std::string> warnings_;
  Sampler sampler_;
  History history_;
  std::size_t row_ = 0;
  std::uint64_t position_ = 0;
  std::uint32_t choice_ = 0;
  std::optional<std::uint32_t> alternatives_;
};

ExitStatus answer_rows(Rows& rows, PickRequest& request) {
  std::ranges::for_each(request.warnings(), warn);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    try {
      print(json::dump(request.step(rows)) + "\n");
    } catch (const InputError& error) {
      throw InputError(fmt::format("row {}: {}", row, error.what()));
    }
  }
  return ExitStatus::done;
}

ExitStatus answer_requests(Rows& rows, const Json& defaults, const std::string& path) {
  std::istringstream lines(
      read_text(path, "request file", std::numeric_limits<std::size_t>::max()));
  std::set<std::string> warned;
  std::size_t number = 0;
  std::size_t failures = 0;
  std::string first_failure;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r\f\v") == std::string::npos) {
      continue;
    }
    Json answer;
    try {
      const Json fields = json::parse(line);
      json::check_keys<PickSettings>(
          fields, "a request",
          {"row", "prompt_tokens", "reply_tokens", "position", "choice", "logprobs"});
      PickRequest request(fields, defaults, rows.vocabulary());
      answer = request.step(rows);
      for (const std::string& warning : request.warnings()) {
        if (warned.insert(warning).second) {
          warn(fmt::format("line {}: {}", number, warning));
        }
      }
    } catch (const InputError& error) {
      answer = {{"error", error.what()}};
      if (failures++ == 0) {
        first_failure = fmt::format("line {}: {}", number, error.what());
      }
    }
    print(json::dump(answer) + "\n");
  }
  if (failures > 0) {
    throw InputError(first_failure +
                     (failures > 1 ? fmt::format(" (first of {} bad lines)", failures) : ""));
  }
  return ExitStatus::done;
}

}  // namespace

ExitStatus run(const SampleArguments& arguments) {
  simd_target();
  const Json flags = to_fields(arguments.fields);
  Rows rows(arguments);
  // Made in both cases, so that a bad flag is one error and not one for each line.
  PickRequest request(flags, Json::object(), rows.vocabulary());
  return arguments.requests ? answer_requests(rows, flags, *arguments.requests)
                            : answer_rows(rows, request);
}

}  // namespace nextok::cli

#include "nextok/kv/conformance.h"

#include <algorithm>
#include <array>
#include <exception>
#include <random>
#include <sstream>
#include <utility>
#include <vector>

#include "kv/conformance/token_pool.h"

namespace nextok::kv {
namespace {

using Make = std::function<std::unique_ptr<Cache>()>;
using Rows = std::vector<TokenIds>;

// Few enough to compare them all after every step.
constexpr std::size_t kMaxCaches = 4;
constexpr std::size_t kMaxRows = 4;
constexpr std::size_t kMaxTokens = 300;

// A cache, and what it should hold.
struct Subject {
  std::unique_ptr<Cache> cache;
  Rows rows;
};

template <class Call>
void expect_refusal(const std::string& what, const Call& call) {
  try {
    call();
  } catch (const InputError&) {
    return;
  }
  throw Error(what + " was not refused");
}

class ConformanceRun {
 public:
  ConformanceRun(const Make& make, std::uint64_t seed)
      : make_(make), random_(seed), pool_(make, random_) {
    subjects_.push_back({make_(), Rows(1)});
  }

  // Sets `action` to what it is doing.
  void step(std::string& action) {
    static constexpr std::array<std::pair<const char*, void (ConformanceRun::*)(Subject&)>, 10>
        kActions = {{{"append", &ConformanceRun::append},
                     {"append", &ConformanceRun::append},
                     {"append", &ConformanceRun::append},
                     {"trim", &ConformanceRun::trim},
                     {"trim", &ConformanceRun::trim},
                     {"fork", &ConformanceRun::fork},
                     {"batch", &ConformanceRun::batch},
                     {"split", &ConformanceRun::split},
                     {"save and load", &ConformanceRun::save_and_load},
                     {"a call to refuse", &ConformanceRun::refuse}}};
    const auto& [label, act] = kActions[below(kActions.size())];
    action = label;
    (this->*act)(subjects_[below(subjects_.size())]);
    while (subjects_.size() > kMaxCaches) {
      std::swap(subjects_[below(subjects_.size())], subjects_.back());
      subjects_.pop_back();
    }
    for (const Subject& subject : subjects_) {
      compare(subject);
    }
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  // From `least` to `most`, and often within a token of a multiple of 16, where pages tend to end.
  std::size_t length_between(std::size_t least, std::size_t most) {
    const std::size_t any = least + below(most - least + 1);
    const std::size_t page = std::size_t{16} << below(3);
    const std::size_t edge = (any / page + 1) * page - 1 + below(3);
    return below(2) == 0 ? any : std::clamp(edge, least, most);
  }

  void append(Subject& subject) {
    const std::size_t row = below(subject.rows.size());
    TokenIds& expected = subject.rows[row];
    const std::size_t most = std::min(
        {pool_.format().context, kMaxTokens, expected.size() + (below(2) == 0 ? 2 : kMaxTokens)});
    TokenIds added(length_between(expected.size(), most) - expected.size());
    std::ranges::generate(added, [&] { return below(TokenPool::kSize); });
    const std::size_t promised =
        std::max(subject.cache->shortest_trim(row),
                 expected.size() - std::min(expected.size(), pool_.format().rollback));
    pool_.append(*subject.cache, row, added, random_());
    if (subject.cache->can_trim() && subject.cache->shortest_trim(row) > promised) {
      throw Error("row " + std::to_string(row) + " has freed tokens that its rollback needs");
    }
    expected.insert(expected.end(), added.begin(), added.end());
  }

  void trim(Subject& subject) {
    const std::size_t row = below(subject.rows.size());
    const bool partly = subject.cache->can_trim() && below(8) != 0;
    const std::size_t length =
        partly ? length_between(subject.cache->shortest_trim(row), subject.rows[row].size()) : 0;
    subject.cache->trim(length, row);
    subject.rows[row].resize(length);
  }

  void fork(Subject& subject) { subjects_.push_back({subject.cache->fork(), subject.rows}); }

  void batch(Subject& subject) {
    const Subject& other = subjects_[below(subjects_.size())];
    Rows rows = subject.rows;
    rows.insert(rows.end(), other.rows.begin(), other.rows.end());
    if (rows.size() <= kMaxRows) {
      const std::array<const Cache*, 2> both = {subject.cache.get(), other.cache.get()};
      subjects_.push_back({Cache::batch(both), rows});
    }
  }

  void split(Subject& subject) {
    const Rows rows = subject.rows;
    auto parts = subject.cache->split();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      subjects_.push_back({std::move(parts.at(row)), {rows[row]}});
      compare(subjects_.back());
    }
  }

  // The second copy goes into a cache in use, and checks that the first load() did not read past
  // its own data.
  void save_and_load(Subject& subject) {
    std::stringstream stream;
    subject.cache->save(stream);
    subject.cache->save(stream);
    Subject fresh = {make_(), subject.rows};
    fresh.cache->load(stream);
    Subject& used = subjects_[below(subjects_.size())];
    used.cache->load(stream);
    used.rows = fresh.rows;
    subjects_.push_back(std::move(fresh));
  }

  // Cache itself checks arguments, so what is left to an implementation is bad saved data.
  void refuse(Subject& subject) {
    std::ostringstream out;
    subjects_[below(subjects_.size())].cache->save(out);
    std::string saved = out.str();
    if (saved.empty()) {
      throw Error("nothing was saved");
    }
    const bool cut = below(2) == 0;
    if (cut) {
      saved.resize(below(saved.size()));
    } else {
      saved[below(saved.size())] ^= 1;
    }
    std::istringstream in(saved);
    expect_refusal(cut ? "saved data cut short" : "saved data with one byte changed",
                   [&] { subject.cache->load(in); });
  }

  void compare(const Subject& subject) {
    const Cache& cache = *subject.cache;
    if (cache.format() != pool_.format()) {
      throw Error("the format has changed");
    }
    if (cache.rows() != subject.rows.size()) {
      throw Error("there are " + std::to_string(cache.rows()) + " rows, not " +
                  std::to_string(subject.rows.size()));
    }
    for (std::size_t row = 0; row < subject.rows.size(); ++row) {
      const TokenIds& expected = subject.rows[row];
      if (cache.offset(row) != expected.size()) {
        throw Error("row " + std::to_string(row) + " has offset " +
                    std::to_string(cache.offset(row)) + ", not " + std::to_string(expected.size()));
      }
      const std::size_t first = cache.first_stored(row);
      if (first > window_start(cache.format(), expected.size())) {
        throw Error("row " + std::to_string(row) + " has freed tokens of its window");
      }
      const std::size_t cut = first + below(expected.size() - first + 1);
      pool_.expect(cache, row, first, std::span(expected).first(cut).subspan(first), random_());
      pool_.expect(cache, row, cut, std::span(expected).subspan(cut), random_());
    }
  }

  const Make& make_;
  std::mt19937_64 random_;
  TokenPool pool_;
  std::vector<Subject> subjects_;
};

}  // namespace

std::optional<std::string> check_conformance(const Make& make, const ConformanceOptions& options) {
  std::size_t step = 0;
  std::string action = "single tokens in new caches";
  try {
    if (!make || !make()) {
      throw Error("make gives no cache");
    }
    ConformanceRun run(make, options.seed);
    while (step++ < options.steps) {
      run.step(action);
    }
  } catch (const std::exception& fault) {
    return "seed " + std::to_string(options.seed) + ", step " + std::to_string(step) + " (" +
           action + "): " + fault.what();
  }
  return std::nullopt;
}

}  // namespace nextok::kv

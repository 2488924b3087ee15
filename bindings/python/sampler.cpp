#include "nextok/sampling/sampler.h"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "bindings/python/arrays.h"
#include "bindings/python/keywords.h"
#include "bindings/python/module.h"
#include "bindings/python/results.h"

namespace nextok::python {
namespace {

struct SharedHistory {
  History history;
  int borrows = 0;
};

// The arguments of a pick beside its logits. Each is one value for all rows, or one for each.
class PickArguments {
 public:
  PickArguments(const LogitRows& rows, nb::handle position, nb::handle history, nb::handle choice,
                nb::handle mask)
      : rows_(&rows), contexts_(rows.count()) {
    broadcast(position, "position", [](PickContext& context, nb::handle value) {
      context.position = read_uint32(value, "position");
    });
    broadcast(choice, "choice", [](PickContext& context, nb::handle value) {
      context.choice = read_uint32(value, "choice");
    });
    broadcast(history, "history", [this](PickContext& context, nb::handle value) {
      if (!nb::isinstance<SharedHistory>(value)) {
        throw InputError(must_be("history", "what Sampler.history() gives", value));
      }
      auto& shared = nb::cast<SharedHistory&>(value);
      histories_.emplace_back(nb::borrow(value),
                              BorrowGuard(shared.borrows, BorrowGuard::Kind::read));
      context.history = &shared.history;
    });
    if (!mask.is_none()) {
      masks_.emplace(mask);
      if (masks_->count() != 1) {
        check_count("mask", masks_->count());
      }
      for (std::size_t row = 0; row < contexts_.size(); ++row) {
        contexts_[row].mask = (*masks_)[row];
      }
    }
  }

  const PickContext& operator[](std::size_t row) const { return contexts_[row]; }

 private:
  template <class Set>
  void broadcast(nb::handle given, std::string_view name, const Set& set) {
    if (given.is_none()) {
      return;
    }
    const std::optional<nb::list> each = rows_->is_batch() ? as_list(given) : std::nullopt;
    if (each) {
      check_count(name, each->size());
    }
    for (std::size_t row = 0; row < contexts_.size(); ++row) {
      set(contexts_[row], each ? nb::object((*each)[row]) : nb::borrow(given));
    }
  }

  void check_count(std::string_view name, std::size_t count) const {
    if (count != contexts_.size()) {
      throw InputError(std::string(name) + " has " + std::to_string(count) +
                       " rows, and the logits have " + std::to_string(contexts_.size()));
    }
  }

  const LogitRows* rows_;
  std::vector<PickContext> contexts_;
  std::vector<std::pair<nb::object, BorrowGuard>> histories_;
  std::optional<MaskRows> masks_;
};

// Raises the error of the first row that failed, which carries the picks of the others.
nb::object tokens_or_raise(std::span<const BatchPick> picks) {
  nb::object tokens = to_list(
      picks, [](const BatchPick& pick) { return pick.error ? nb::none() : nb::cast(pick.token); });
  for (std::size_t row = 0; row < picks.size(); ++row) {
    try {
      if (picks[row].error) {
        std::rethrow_exception(picks[row].error);
      }
    } catch (const Error& error) {
      const nb::object raised = exception_for(error, "row " + std::to_string(row) + ": ");
      raised.attr("tokens") = tokens;
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
      nb::raise_python_error();
    }
  }
  return tokens;
}

nb::object sample_batch(const Sampler& sampler, const LogitRows& rows,
                        const PickArguments& arguments) {
  std::vector<BatchRow> batch(rows.count());
  for (std::size_t row = 0; row < batch.size(); ++row) {
    batch[row] = {.sampler = &sampler, .logits = rows[row], .context = arguments[row]};
  }
  std::vector<BatchPick> picks(batch.size());
  without_gil([&] { pick_batch(batch, picks); });
  return tokens_or_raise(picks);
}

nb::object sample(const Sampler& sampler, nb::handle logits, nb::handle position,
                  nb::handle history, nb::handle choice, nb::handle mask) {
  const LogitRows rows(logits);
  const PickArguments arguments(rows, position, history, choice, mask);
  if (rows.is_batch()) {
    return sample_batch(sampler, rows, arguments);
  }
  return nb::int_(without_gil([&] { return sampler.pick(rows[0], arguments[0]); }));
}

Logits only_row(const LogitRows& rows) {
  if (rows.count() != 1) {
    throw InputError("logits must be one row here, not " + std::to_string(rows.count()));
  }
  return rows[0];
}

TokenScores scores_of(const Logprobs& logprobs) {
  TokenScores scores = {
      .logprob = logprobs.logprob, .entropy = logprobs.entropy, .margin = logprobs.margin};
  for (const TokenLogprob& each : logprobs.top) {
    scores.alternatives.push_back({.token = each.token, .logprob = each.logprob});
  }
  return scores;
}

nb::object score(const Sampler& sampler, nb::handle logits, nb::handle token, nb::handle top,
                 nb::handle position, nb::handle history, nb::handle choice, nb::handle mask) {
  const LogitRows rows(logits);
  const PickArguments arguments(rows, position, history, choice, mask);
  const Logits row = only_row(rows);
  const Token id = read_token(token, "token");
  Logprobs raw;
  Logprobs policy;
  const LogprobCapture capture = {
      .raw = &raw,
      .policy = &policy,
      .alternatives = std::min<std::size_t>(read_uint32(top, "top_logprobs"), row.size())};
  without_gil([&] { sampler.score(id, row, arguments[0], capture); });
  return to_result(TokenRecord{.token = id, .raw = scores_of(raw), .policy = scores_of(policy)});
}

nb::object survivors(const Sampler& sampler, nb::handle logits, nb::handle position,
                     nb::handle history, nb::handle choice, nb::handle mask) {
  const LogitRows rows(logits);
  const PickArguments arguments(rows, position, history, choice, mask);
  const Logits row = only_row(rows);
  return to_list(without_gil([&] { return sampler.survivors(row, arguments[0]); }),
                 [](const TokenLogprob& each) { return nb::make_tuple(each.token, each.logprob); });
}

// The seconds that `count` picks take in C++ alone, which bench/python_sampler.py subtracts.
double time_picks(const Sampler& sampler, nb::handle logits, std::uint32_t count) {
  const LogitRows rows(logits);
  const Logits row = only_row(rows);
  const auto start = std::chrono::steady_clock::now();
  for (std::uint32_t position = 0; position < count; ++position) {
    static_cast<void>(sampler.pick(row, {.position = position}));
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void bind_history(nb::module_& module) {
  nb::class_<SharedHistory>(module, "History")
      .def("push",
           [](SharedHistory& self, nb::handle token) {
             const Token id = read_token(token, "the history");
             const BorrowGuard borrow(self.borrows, BorrowGuard::Kind::write);
             self.history.push(id);
           })
      .def("truncate",
           [](SharedHistory& self, nb::handle size) {
             const std::uint32_t kept = read_uint32(size, "size");
             const BorrowGuard borrow(self.borrows, BorrowGuard::Kind::write);
             self.history.truncate(kept);
           })
      .def("copy", [](const SharedHistory& self) { return SharedHistory{self.history}; })
      .def("__len__", [](const SharedHistory& self) { return self.history.size(); })
      .def_prop_ro("tokens",
                   [](const SharedHistory& self) { return to_list(self.history.tokens()); })
      .def_prop_ro("reply",
                   [](const SharedHistory& self) { return to_list(self.history.reply()); });
}

}  // namespace

void bind_sampler(nb::module_& module) {
  bind_history(module);
  const auto settings = [](const Sampler& self) { return write_keywords(self.settings()); };
  nb::class_<Sampler>(module, "Sampler")
      .def("__init__",
           [](Sampler* self, const nb::kwargs& keywords) {
             const auto options = read_keywords<PickSettings>(keywords);
             issue_warnings(options.check());
             new (self) Sampler(options.part<SamplingSettings>());
           })
      .def("sample", sample, nb::arg("logits"), nb::kw_only(), none_arg("position"),
           none_arg("history"), none_arg("choice"), none_arg("mask"))
      .def("score", score, nb::arg("logits"), nb::arg("token"), nb::kw_only(),
           nb::arg("top_logprobs") = 0, none_arg("position"), none_arg("history"),
           none_arg("choice"), none_arg("mask"))
      .def("survivors", survivors, nb::arg("logits"), nb::kw_only(), none_arg("position"),
           none_arg("history"), none_arg("choice"), none_arg("mask"))
      .def(
          "history",
          [](const Sampler& self, nb::handle prompt) {
            return SharedHistory{History(self.settings(), read_tokens(prompt, "prompt"))};
          },
          nb::arg("prompt") = nb::make_tuple())
      .def_prop_ro("seed", &Sampler::seed)
      .def_prop_ro("settings", settings)
      .def("__getstate__", settings)
      .def("__setstate__", [](Sampler* self, const nb::dict& keywords) {
        new (self) Sampler(read_keywords<PickSettings>(keywords).part<SamplingSettings>());
      });
  module.def("time_picks", time_picks);
}

}  // namespace nextok::python

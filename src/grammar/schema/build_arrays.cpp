#include <fmt/format.h>

#include <algorithm>

#include "grammar/schema/builder.h"

namespace nextok::grammar {
namespace {

constexpr std::size_t kMaxContains = 4;
constexpr std::size_t kMaxPositions = 10'000;

// A position of an array under `contains`: its index, and then the matches so far for each.
using Tally = std::vector<std::size_t>;

// The next item of an array. With `matches`, it counts for those of `contains` whose bits are set.
struct Item {
  SetId value = kAnything;
  Tally after;
};

std::optional<Item> next_item(const ArrayShape& shape, const Tally& tally, unsigned matches,
                              Sets& sets) {
  Item item = {shape.item(tally[0]), tally};
  for (std::size_t index = 0; index < shape.contains.size(); ++index) {
    const ArrayShape::Contains& each = shape.contains[index];
    const bool applies = tally[0] >= each.from;
    if ((matches >> index & 1U) != 0) {
      if (!applies || ++item.after[index + 1] > each.count.max.value_or(each.count.min)) {
        return std::nullopt;
      }
      item.value = sets.both(item.value, each.value);
    } else if (applies && each.count.max) {  // With no maximum, a match need not be counted.
      item.value = sets.both(item.value, sets.negation(each.value));
    }
  }
  return item;
}

bool has_enough(const ArrayShape& shape, const Tally& tally) {
  return tally[0] >= shape.count.min &&
         std::equal(shape.contains.begin(), shape.contains.end(), tally.begin() + 1,
                    [](const auto& each, std::size_t found) { return found >= each.count.min; });
}

// From this index on, all items are alike.
std::size_t last_index(const ArrayShape& shape) {
  std::size_t last = std::max(shape.tuple.size(), shape.count.max.value_or(shape.count.min));
  for (const ArrayShape::Contains& each : shape.contains) {
    last = std::max(last, each.from);
  }
  return last;
}

bool can_count(const ArrayShape& shape) {
  std::size_t positions = last_index(shape) + 1;
  for (const ArrayShape::Contains& each : shape.contains) {
    positions =
        std::min(positions, kMaxPositions + 1) * (each.count.max.value_or(each.count.min) + 1);
  }
  return shape.contains.size() <= kMaxContains && positions <= kMaxPositions;
}

}  // namespace

NodeId Builder::array(ArrayShape shape, bool is_compared) {
  std::erase_if(shape.contains, [](const auto& each) { return each.count == Count(); });
  while (!shape.contains.empty() && !can_count(shape)) {
    if (shape.contains.back().keyword == nullptr) {
      throw Unenforceable("it is too complex: a negated array has too many states");
    }
    sets_.document().mark_unenforced(*shape.contains.back().keyword, "it has too many states");
    shape.contains.pop_back();
  }
  Array array = {.is_unique = shape.unique != nullptr && shape.count.limit() > 1,
                 .punctuation = brackets_};
  if (array.is_unique && shape.contains.size() > (shape.tuple.empty() ? 1 : 0)) {
    sets_.document().mark_unenforced(*shape.unique,
                                     "it is beside a tuple and contains, or two contains");
    array.is_unique = false;
  }
  if (array.is_unique && shape.tuple.empty() && shape.count.min > 1) {
    const ValueSet& items = sets_.values(shape.others);
    if (items.has_only_constants() && items.constants.size() < shape.count.min) {
      return choice({});
    }
  }
  is_compared = is_compared || array.is_unique;
  if (shape.contains.empty()) {
    add_positions(shape, is_compared, array);
  } else {
    add_counting_positions(shape, is_compared, array);
  }
  if (array.is_unique) {
    program_->has_unique_items = true;
    unique_arrays_.emplace_back(program_->nodes.size(), shape.unique);
  }
  return program_->add(std::move(array));
}

// The parser counts the items, so a large bound costs nothing.
void Builder::add_positions(const ArrayShape& shape, bool is_compared, Array& array) {
  array.count = shape.count;
  const auto last = static_cast<std::uint32_t>(std::min(shape.tuple.size(), shape.count.limit()));
  for (std::uint32_t index = 0; index <= last; ++index) {
    budget_->spend(4);
    const NodeId value = json(shape.item(index), is_compared);
    array.positions.push_back({{{value, std::min(index + 1, last)}},
                               index >= std::min<std::size_t>(shape.count.min, last)});
    if (index < shape.count.min) {
      array.supplies.push_back({value, index == last ? shape.count.min : index + 1});
    }
  }
}

void Builder::add_counting_positions(const ArrayShape& shape, bool is_compared, Array& array) {
  // No part of a tally ever falls, so in this order a position leads only to itself and later ones.
  std::map<Tally, std::vector<Item>> tallies = {{Tally(shape.contains.size() + 1), {}}};
  const std::size_t last = last_index(shape);
  for (auto& [tally, items] : tallies) {
    for (unsigned matches = 0;
         matches < 1U << shape.contains.size() && tally[0] < shape.count.limit(); ++matches) {
      budget_->spend(16);
      if (std::optional<Item> item = next_item(shape, tally, matches, sets_)) {
        item->after[0] = std::min(tally[0] + 1, last);
        tallies.try_emplace(item->after);
        items.push_back(std::move(*item));
      }
    }
  }
  std::map<Tally, std::uint32_t> numbers;
  for (const auto& each : tallies) {
    numbers.emplace(each.first, static_cast<std::uint32_t>(numbers.size()));
  }
  for (const auto& [tally, items] : tallies) {
    Array::Position& position = array.positions.emplace_back();
    position.may_end = has_enough(shape, tally);
    for (const Item& item : items) {
      position.moves.push_back({json(item.value, is_compared), numbers.at(item.after)});
    }
  }
  if (array.is_unique) {
    const std::size_t least = shape.contains[0].count.min;
    for (const Item& item : tallies.begin()->second) {
      const bool is_match = item.after[1] != 0;
      // The matches that must come may not be enough items. Then the others must be.
      const std::size_t others = shape.count.min > least ? shape.count.min : 0;
      if (const std::size_t needed = is_match ? least : others; needed != 0) {
        array.supplies.push_back({json(item.value, true), needed});
      }
    }
  }
}

// Items that must differ could run out before the array may end.
void Builder::check_supplies() {
  for (const auto& [node, keyword] : unique_arrays_) {
    auto& array = std::get<Array>(program_->nodes[node]);
    for (const auto& [value, count] : array.supplies) {
      const std::size_t found = count_values(*program_, value, count, *budget_);
      if (found != 0 && found < count) {
        sets_.document().mark_unenforced(
            *keyword, fmt::format("its items may have fewer than {} distinct values", count));
        array.is_unique = false;
      }
    }
  }
}

}  // namespace nextok::grammar

// Which member may come next in an array or an object, and when it may close.

#include <algorithm>
#include <bitset>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "grammar/parser/values.h"

namespace nextok::grammar {
namespace {

std::uint64_t mix(std::uint64_t one, std::uint64_t other) {
  const std::uint64_t product = (one ^ (other >> 32U | other << 32U)) * 0x9E3779B97F4A7C15;
  return (product ^ product >> 29U) * 0xBF58476D1CE4E5B9 + other;
}

}  // namespace

Values::Id Values::add_value(std::uint32_t start, std::uint32_t last_member) {
  const auto id = static_cast<Id>(values_.size());
  Value& value = values_.emplace_back(Value{{start, position()}});
  if (program_->has_unique_items) {
    value.last_member = last_member;
    const std::string_view text = text_of(id);
    const bool is_container = text.starts_with('[') || text.starts_with('{');
    value.hash = std::hash<std::string_view>()(is_container ? text.substr(0, 1) : text);
    for (std::uint32_t at = last_member; at != kNone; at = members_[at].previous, ++value.count) {
      const Member& member = members_[at];
      const std::uint64_t label = member.key == kNone ? value.count : values_[member.key].hash;
      value.hash += mix(label, values_[member.value].hash);
    }
  }
  return id;
}

Span Values::merged(Span sorted, std::vector<Id> more) {
  if (more.empty()) {
    return sorted;
  }
  const auto spelled = [this](Id value) { return text_of(value); };
  std::ranges::sort(more, {}, spelled);
  std::vector<Id> all;
  all.reserve(sorted.size() + more.size());
  auto from = lists_.begin() + sorted.first;
  for (const Id value : more) {
    const auto to =
        std::ranges::upper_bound(from, lists_.begin() + sorted.last, text_of(value), {}, spelled);
    all.insert(all.end(), std::exchange(from, to), to);
    all.push_back(value);
  }
  all.insert(all.end(), from, lists_.begin() + sorted.last);
  return add_list(all);
}

Progress Values::begin(NodeId container, Span rivals) {
  const char opener = std::holds_alternative<Array>(program_->nodes[container]) ? '[' : '{';
  allowance_.spend(rivals.size() / 16);
  std::vector<Id> alike = list_of(rivals);
  std::erase_if(alike, [&](Id rival) { return !text_of(rival).starts_with(opener); });
  return {.node = container, .rivals = add_list(alike)};
}

bool Values::may_close(const Progress& progress) const {
  for (std::uint32_t at = progress.rivals.first; at < progress.rivals.last; ++at) {
    if (values_[lists_[at]].count == progress.count) {
      return false;
    }
  }
  if (const auto* array = std::get_if<Array>(&program_->nodes[progress.node])) {
    return array->positions[progress.position].may_end && progress.count >= array->count.min;
  }
  const auto& object = program_->get<Object>(progress.node);
  return progress.required == object.required && progress.count >= object.count.min;
}

// Offers each move that the counts and the order allow, until `wanted` returns true.
template <class Wanted>
bool Values::any_move(const Progress& progress, const Wanted& wanted) const {
  if (const auto* array = std::get_if<Array>(&program_->nodes[progress.node])) {
    return progress.count < array->count.limit() &&
           std::ranges::any_of(array->positions[progress.position].moves, wanted);
  }
  return any_key(program_->get<Object>(progress.node), progress, wanted);
}

template <class Wanted>
bool Values::any_key(const Object& object, const Progress& progress, const Wanted& wanted) const {
  std::bitset<kMaxKeys + 1> seen;
  for (std::uint32_t at = progress.last; at != kNone && !object.is_ordered;
       at = members_[at].previous) {
    seen.set(std::min(members_[at].slot, object.named));
  }
  const bool has_room = progress.count + object.required - progress.required < object.count.limit();
  for (std::uint32_t index = progress.position; index < object.slots.size(); ++index) {
    const Object::Slot& slot = object.slots[index];
    const bool is_named = index < object.named;
    // In order, a key skips the named ones before it, and enough must be left.
    const std::size_t reachable = progress.count - progress.seen.size() + object.spare +
                                  (is_named ? object.named - index : 0);
    const bool is_used =
        is_named ? seen[index]
                 : slot.is_required && (progress.witnesses >> (index - object.named) & 1U) != 0;
    if (!is_used && (slot.is_required || has_room) &&
        (!object.is_ordered || reachable >= object.count.min) && wanted(Move{slot.value, index})) {
      return true;
    }
    if (object.is_ordered && is_named && slot.is_required) {
      break;
    }
  }
  return false;
}

bool Values::may_continue(const Progress& progress) {
  return any_move(progress, [&](Move move) { return is_open(progress, move); });
}

std::vector<Move> Values::open_moves(const Progress& progress) {
  std::vector<Move> moves;
  any_move(progress, [&](Move move) {
    if (is_open(progress, move)) {
      moves.push_back(move);
    }
    return false;
  });
  allowance_.spend(moves.size() / 16);
  return moves;
}

// Whether the container can be finished after this move.
bool Values::is_open(const Progress& progress, Move move) {
  const auto* object = std::get_if<Object>(&program_->nodes[progress.node]);
  if (object != nullptr && move.target >= object->named) {
    if (object->slots[move.target].capacity > progress.seen.size() && progress.rivals.empty()) {
      return true;
    }
    const Scratch scratch(*this);
    Terminal keys;
    return open_keys_but(progress, move, true, keys) || open_other_keys(progress, move, keys);
  }
  if (progress.rivals.empty() &&
      (object != nullptr || !program_->get<Array>(progress.node).is_unique)) {
    return true;
  }
  std::string_view key;
  if (object != nullptr) {
    key = program_->get<Words>(object->named_keys).words[object->slots[move.target].word].text;
  }
  const Scratch scratch(*this);
  return can_differ(move.value, rivals_under(progress, move, key));
}

bool Values::open_named_keys(const Progress& progress, std::span<const Move> moves,
                             Terminal& terminal) {
  const auto& object = program_->get<Object>(progress.node);
  const auto first = static_cast<std::uint32_t>(lists_.size());
  for (const Move move : moves) {
    if (move.target < object.named) {
      lists_.push_back(object.slots[move.target].word);
    }
  }
  std::sort(lists_.begin() + first, lists_.end());
  terminal = {.node = object.named_keys,
              .words = {first, static_cast<std::uint32_t>(lists_.size())},
              .is_listed = true};
  return !terminal.words.empty();
}

bool Values::open_other_keys(const Progress& progress, Move move, Terminal& terminal) {
  return open_keys_but(progress, move, false, terminal);
}

// Leaves out the keys that have come, and the rivals' keys after which the object could not differ.
// With `avoids_rivals` it leaves out all of those, which needs no search.
bool Values::open_keys_but(const Progress& progress, Move move, bool avoids_rivals,
                           Terminal& terminal) {
  const auto& object = program_->get<Object>(progress.node);
  std::vector<Id> taken;
  std::map<std::string_view, Id> rival_keys;
  for (const Id rival : list_of(progress.rivals)) {
    allowance_.spend(values_[rival].count);
    for (std::uint32_t at = values_[rival].last_member; at != kNone; at = members_[at].previous) {
      rival_keys.emplace(text_of(members_[at].key), members_[at].key);
    }
  }
  for (std::uint32_t at = progress.last; !rival_keys.empty() && at != kNone;
       at = members_[at].previous) {
    rival_keys.erase(text_of(members_[at].key));
  }
  const auto& named = program_->get<Words>(object.named_keys).words;
  for (const auto& [text, key] : rival_keys) {
    if (!std::ranges::binary_search(
            named, text, {}, [](const Words::Word& word) { return std::string_view(word.text); })) {
      const Scratch scratch(*this);
      if (avoids_rivals || !can_differ(move.value, rivals_under(progress, move, text))) {
        taken.push_back(key);
      }
    }
  }
  return open(object.slots[move.target].keys, merged(progress.seen, std::move(taken)), terminal);
}

Span Values::rivals_for(const Progress& progress, Move move, Id key) {
  return rivals_under(progress, move, key == kNone ? std::string_view() : text_of(key));
}

Span Values::rivals_under(const Progress& progress, Move move, std::string_view key) {
  std::vector<Id> rivals;
  allowance_.spend(progress.rivals.size() / 4);
  std::map<std::uint64_t, std::pair<Member, std::vector<Id>>> by_value;
  for (const Id rival : list_of(progress.rivals)) {
    if (const Member* member = member_of(rival, progress, key)) {
      auto& group = by_value[values_[member->value].hash];
      group.first = *member;
      group.second.push_back(rival);
    }
  }
  for (const auto& [member, alike] : by_value | std::views::values) {
    const Scratch scratch(*this);
    Progress next = advanced(progress, move, member.key, member.value);
    next.rivals = add_list(alike);
    if (!can_differ(next)) {
      rivals.push_back(member.value);
    }
  }
  const bool is_array = std::holds_alternative<Array>(program_->nodes[progress.node]);
  return merged(is_array ? progress.seen : Span(), std::move(rivals));
}

// The member of a rival that stands where the container's next one will.
const Values::Member* Values::member_of(Id rival, const Progress& progress,
                                        std::string_view key) const {
  std::uint32_t index = values_[rival].count;
  for (std::uint32_t at = values_[rival].last_member; at != kNone; at = members_[at].previous) {
    const Member& member = members_[at];
    if (member.key == kNone ? --index == progress.count : text_of(member.key) == key) {
      return &member;
    }
  }
  return nullptr;
}

Progress Values::advanced(Progress progress, Move move, Id key, Id value) {
  members_.push_back({progress.last, move.target, key, value});
  progress.last = static_cast<std::uint32_t>(members_.size() - 1);
  ++progress.count;
  const auto* object = std::get_if<Object>(&program_->nodes[progress.node]);
  if (object == nullptr) {
    progress.position = move.target;
    if (program_->get<Array>(progress.node).is_unique) {
      progress.seen = merged(progress.seen, {value});
    }
    return progress;
  }
  progress.required += object->slots[move.target].is_required ? 1U : 0U;
  if (move.target >= object->named && object->slots[move.target].is_required) {
    progress.witnesses |= 1U << (move.target - object->named);
  }
  if (move.target >= object->named) {
    progress.seen = merged(progress.seen, {key});
  }
  progress.position = object->is_ordered ? std::min(move.target + 1, object->named) : 0;
  return progress;
}

Progress Values::after(const Progress& progress, Move move, Id key, Id value) {
  std::vector<Id> alike = list_of(progress.rivals);
  std::erase_if(alike, [&](Id rival) {
    const Member* member = member_of(rival, progress, key == kNone ? "" : text_of(key));
    return member == nullptr || values_[member->value].hash != values_[value].hash;
  });
  Progress next = advanced(progress, move, key, value);
  next.rivals = add_list(alike);
  return next;
}

// Whether a node has a value that is none of these.
bool Values::can_differ(NodeId node, Span rivals) {
  if (rivals.empty()) {
    return true;
  }
  const ProgramNode& own = program_->nodes[node];
  if (const auto* choice = std::get_if<Choice>(&own)) {
    return std::ranges::any_of(choice->nodes,
                               [&](NodeId each) { return can_differ(each, rivals); });
  }
  if (std::holds_alternative<Words>(own) || std::holds_alternative<Text>(own)) {
    Terminal terminal;
    return open(node, rivals, terminal);
  }
  return can_differ(begin(node, rivals));
}

bool Values::can_differ(const Progress& progress) {
  if (progress.rivals.empty() || may_close(progress)) {
    return true;
  }
  // In any order a required key may as well come next, and trying the others would only repeat it.
  const auto* object = std::get_if<Object>(&program_->nodes[progress.node]);
  std::optional<Move> required;
  if (object != nullptr && !object->is_ordered) {
    any_move(progress, [&](Move move) {
      required = object->slots[move.target].is_required ? std::optional(move) : std::nullopt;
      return required.has_value();
    });
  }
  return required ? is_open(progress, *required) : may_continue(progress);
}

}  // namespace nextok::grammar

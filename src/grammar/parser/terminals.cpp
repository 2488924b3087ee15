// How a terminal is read. Its words and its rivals are sorted, so those that agree with the bytes
// so far are a range.

#include <algorithm>
#include <ranges>

#include "grammar/parser/values.h"

namespace nextok::grammar {
namespace {

// The part of a range of sorted texts that has this byte at `depth`.
template <class TextAt>
Span with_byte(Span span, std::size_t depth, char byte, const TextAt& text_at) {
  const auto byte_of = [&](std::uint32_t index) {
    const std::string_view text = text_at(index);
    return depth < text.size() ? static_cast<int>(static_cast<std::uint8_t>(text[depth])) : -1;
  };
  const auto found = std::ranges::equal_range(std::views::iota(span.first, span.last),
                                              int{static_cast<std::uint8_t>(byte)}, {}, byte_of);
  return {*found.begin(), *found.end()};
}

}  // namespace

bool Values::open(NodeId node, Span rivals, Terminal& terminal) {
  terminal = {.node = node};
  const auto size_of = [&](NodeId words) {
    return static_cast<std::uint32_t>(program_->get<Words>(words).words.size());
  };
  const auto* text = std::get_if<Text>(&program_->nodes[node]);
  if (text != nullptr) {
    terminal.state = lexer(*text).start();
  }
  if (text == nullptr || text->except != kNone) {
    terminal.words.last = size_of(text == nullptr ? node : text->except);
  }
  if (rivals.empty()) {
    return text == nullptr || can_differ(terminal);
  }
  if (text != nullptr) {
    terminal.rivals = rivals;
    return can_differ(terminal);
  }
  const auto spelled = [this](Id value) { return text_of(value); };
  const std::span<const Id> sorted = std::span(lists_).subspan(rivals.first, rivals.size());
  std::vector<std::uint32_t> left;
  for (std::uint32_t index = 0; index < terminal.words.last; ++index) {
    if (!std::ranges::binary_search(sorted, std::string_view(word(terminal, index).text), {},
                                    spelled)) {
      left.push_back(index);
    }
  }
  terminal.words = add_list(left);
  terminal.is_listed = true;
  return !left.empty();
}

const Words::Word& Values::word(const Terminal& terminal, std::uint32_t index) const {
  const auto* text = std::get_if<Text>(&program_->nodes[terminal.node]);
  const std::uint32_t at = terminal.words.first + index;
  return program_->get<Words>(text == nullptr ? terminal.node : text->except)
      .words[terminal.is_listed ? lists_[at] : at];
}

void Values::narrow(Terminal& terminal, char byte) const {
  if (!terminal.words.empty()) {
    terminal.words = with_byte(terminal.words, terminal.depth, byte, [&](std::uint32_t at) {
      return std::string_view(word(terminal, at - terminal.words.first).text);
    });
  }
  if (!terminal.rivals.empty()) {
    terminal.rivals = with_byte(terminal.rivals, terminal.depth, byte,
                                [&](std::uint32_t at) { return text_of(lists_[at]); });
  }
  ++terminal.depth;
}

bool Values::step(Terminal& terminal, char byte) {
  const auto* text = std::get_if<Text>(&program_->nodes[terminal.node]);
  if (text != nullptr && !lexer(*text).step(terminal.state, byte)) {
    return false;
  }
  narrow(terminal, byte);
  return text == nullptr ? !terminal.words.empty() : can_differ(terminal);
}

// Whether the bytes so far are all of a word or a rival.
bool Values::is_listed_whole(const Terminal& terminal) const {
  return (!terminal.words.empty() && word(terminal, 0).text.size() == terminal.depth) ||
         (!terminal.rivals.empty() &&
          text_of(lists_[terminal.rivals.first]).size() == terminal.depth);
}

bool Values::is_accepting(const Terminal& terminal) const {
  const auto* text = std::get_if<Text>(&program_->nodes[terminal.node]);
  return text == nullptr ? is_listed_whole(terminal)
                         : lexer(*text).is_accepting(terminal.state) && !is_listed_whole(terminal);
}

// Whether a Text can be finished as something that is neither a word nor a rival. It searches
// along those, and any step that leaves them all is such a way.
bool Values::can_differ(const Terminal& terminal) {
  if (!terminal.has_lists()) {
    return true;
  }
  const Lexer& own = lexer(program_->get<Text>(terminal.node));
  std::vector<Terminal> open;
  for (Terminal from = terminal;; from = open.back(), open.pop_back()) {
    if (is_accepting(from)) {
      return true;
    }
    const ByteSet bytes = own.next_bytes(from.state);
    for (unsigned tried = 0; tried < 256 && bytes != ByteSet(); ++tried) {
      const auto byte = static_cast<char>(tried + ' ');  // Most texts may go on with a space.
      if (Terminal next = from; bytes.contains(byte) && own.step(next.state, byte)) {
        narrow(next, byte);
        if (!next.has_lists()) {
          return true;
        }
        open.push_back(next);
      }
    }
    if (open.empty()) {
      return false;
    }
    allowance_.spend(1);
  }
}

ByteSet Values::next_bytes(const Terminal& terminal) const {
  const auto* text = std::get_if<Text>(&program_->nodes[terminal.node]);
  return text == nullptr ? listed_bytes(terminal) : lexer(*text).next_bytes(terminal.state);
}

ByteSet Values::listed_bytes(const Terminal& terminal) const {
  constexpr std::uint32_t kMaxListed = 256;  // With more, it is quicker to try every byte.
  if (terminal.words.size() + terminal.rivals.size() > kMaxListed) {
    return ByteSet::all();
  }
  ByteSet bytes;
  const auto note = [&](std::string_view text) {
    if (terminal.depth < text.size()) {
      bytes.insert(text[terminal.depth]);
    }
  };
  for (std::uint32_t index = 0; index < terminal.words.size(); ++index) {
    note(word(terminal, index).text);
  }
  for (std::uint32_t at = terminal.rivals.first; at < terminal.rivals.last; ++at) {
    note(text_of(lists_[at]));
  }
  return bytes;
}

}  // namespace nextok::grammar

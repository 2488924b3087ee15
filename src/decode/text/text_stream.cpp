#include "nextok/decode/text_stream.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/utf8.h"
#include "decode/text/regions.h"
#include "decode/text/stops.h"
#include "decode/text/white_space.h"
#include "decode/vocabulary/vocabulary_tables.h"

namespace nextok {

// Characters go into one buffer and pass two cursors. Bytes before `scanned_` can no longer become
// part of a marker, and have been searched for stop strings. Bytes before `delivered_` have been
// returned as pieces.
class TextStream::State {
 public:
  State(const Vocabulary& vocabulary, const TextOptions& options)
      : vocabulary_(vocabulary),
        tables_(&decoding::VocabularyTables::of(vocabulary)),
        stops_(options),
        regions_{.region = options.region},
        drops_space_(options.starts_text && tables_->adds_space_prefix),
        skip_(options.skip) {}

  std::span<const TextPiece> push(Token token, bool may_stop) {
    if (stopped_) {
      return {};
    }
    may_stop_ = may_stop;
    if (vocabulary_.kind(token) != TokenKind::text && may_stop &&
        stops_.is_stop(vocabulary_.bytes(token))) {
      const auto pieces = flush();
      stop_at(vocabulary_.bytes(token));
      return pieces;
    }
    std::string_view bytes = vocabulary_.text(token);
    if (!bytes.empty() && std::exchange(drops_space_, false) && bytes.front() == ' ') {
      bytes.remove_prefix(1);
    }
    const std::size_t skipped = std::min(skip_, bytes.size());
    bytes.remove_prefix(skipped);
    skip_ -= skipped;
    const std::size_t first = buffer_.size();
    utf8_.push(bytes, buffer_);
    if (vocabulary_.is_marker(token) && buffer_.ends_with(vocabulary_.bytes(token)) &&
        skipped == 0) {
      marker_tokens_.push_back({buffer_.size() - bytes.size(), buffer_.size()});
    }
    find_markers(first);
    scan_up_to(buffer_.size() - tables_->regions.pending(regions_), regions_.region);
    deliver_up_to(outside_marker_tokens(scanned_ - stops_.pending()), regions_.region);
    return take_pieces();
  }

  std::span<const TextPiece> flush() {
    if (stopped_) {
      return {};
    }
    const std::size_t first = buffer_.size();
    utf8_.flush(buffer_);
    find_markers(first);
    close_run(buffer_.size(), regions_.region);
    regions_.match = {};
    return take_pieces();
  }

  [[nodiscard]] bool stopped() const { return stopped_; }
  [[nodiscard]] const std::string& stop_string() const { return stop_string_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  struct Span {
    std::size_t length = 0;
    Region region = Region::visible;
    bool is_marker = false;
  };

  // The place of a marker token in the buffer.
  struct Range {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  // Only the first stop counts.
  void stop_at(std::string_view stop_string) {
    if (!std::exchange(stopped_, true)) {
      stop_string_ = stop_string;
    }
  }

  void find_markers(std::size_t first) {
    for (std::size_t i = first; i < buffer_.size() && !stopped_; ++i) {
      const Region before = regions_.region;
      if (!marker_tokens_.empty() && marker_tokens_.back().begin == i) {
        tables_->regions.step(regions_, decoding::kMark);
      }
      const decoding::Marker marker = tables_->regions.step(regions_, buffer_[i]);
      if (marker.length == 0) {
        continue;
      }
      close_run(i + 1 - marker.length, before);
      if (const std::string_view text(&buffer_[scanned_], marker.length);
          may_stop_ && stops_.is_stop(text)) {
        stop_at(text);
      }
      scanned_ = i + 1;
      after_marker_ = true;
      add_span(scanned_, marker.region, true);
    }
  }

  // The text of one region ends here, so nothing of it need be held any longer.
  void close_run(std::size_t end, Region region) {
    scan_up_to(end, region);
    stops_.restart();
    deliver_up_to(end, region);
  }

  void scan_up_to(std::size_t end, Region region) {
    for (; scanned_ < end && !stopped_; ++scanned_) {
      if (region != Region::visible) {
        continue;
      }
      // White space between a closing marker and the answer is no part of the answer.
      has_answer_ = has_answer_ || !decoding::is_gap_byte(buffer_[scanned_]);
      const std::size_t length = has_answer_ || !after_marker_ ? stops_.step(buffer_[scanned_]) : 0;
      if (length != 0 && may_stop_) {
        deliver_up_to(scanned_ + 1 - length, region);
        stop_at(stops_.found(length));
      }
    }
  }

  // A marker token is delivered whole, so that a reader can tell it from the same text.
  [[nodiscard]] std::size_t outside_marker_tokens(std::size_t at) const {
    const auto token = std::ranges::upper_bound(marker_tokens_, at, {}, &Range::end);
    return token == marker_tokens_.end() ? at : std::min(at, token->begin);
  }

  void deliver_up_to(std::size_t end, Region region) {
    for (const Range token : marker_tokens_) {
      if (token.begin >= delivered_ && token.end <= end) {
        add_span(token.begin, region, false);
        add_span(token.end, region, true);
      }
    }
    add_span(end, region, false);
  }

  void add_span(std::size_t end, Region region, bool is_marker) {
    if (!stopped_ && end > delivered_) {
      spans_.push_back({.length = end - delivered_, .region = region, .is_marker = is_marker});
      delivered_ = end;
    }
  }

  // Moves what was delivered from the buffer to the text.
  std::span<const TextPiece> take_pieces() {
    std::size_t start = text_.size();
    text_.append(buffer_, 0, delivered_);
    buffer_.erase(0, delivered_);
    std::erase_if(marker_tokens_, [&](Range token) { return token.begin < delivered_; });
    for (Range& token : marker_tokens_) {
      token = {token.begin - delivered_, token.end - delivered_};
    }
    scanned_ -= std::exchange(delivered_, 0);
    pieces_.clear();
    for (const auto& [length, region, is_marker] : spans_) {
      pieces_.push_back(
          {.text = {&text_[start], length}, .region = region, .is_marker = is_marker});
      start += length;
    }
    spans_.clear();
    return pieces_;
  }

  Vocabulary vocabulary_;
  const decoding::VocabularyTables* tables_;
  base::Utf8Decoder utf8_;
  decoding::StopFinder stops_;
  decoding::RegionState regions_;
  bool drops_space_;
  std::size_t skip_;
  bool may_stop_ = true;
  bool stopped_ = false;
  bool after_marker_ = false;
  bool has_answer_ = false;  // Visible text that is not white space has been scanned.

  std::string buffer_;
  std::size_t scanned_ = 0;
  std::size_t delivered_ = 0;
  std::vector<Range> marker_tokens_;
  std::vector<Span> spans_;
  std::vector<TextPiece> pieces_;
  std::string text_;
  std::string stop_string_;
};

TextStream::TextStream(const Vocabulary& vocabulary, const TextOptions& options)
    : state_(std::make_unique<State>(vocabulary, options)) {}

TextStream::TextStream(TextStream&& other) noexcept = default;
TextStream& TextStream::operator=(TextStream&& other) noexcept = default;
TextStream::~TextStream() = default;

std::span<const TextPiece> TextStream::push(Token token, bool may_stop) {
  return state_->push(token, may_stop);
}

std::span<const TextPiece> TextStream::flush() { return state_->flush(); }

bool TextStream::stopped() const { return state_->stopped(); }

const std::string& TextStream::stop_string() const { return state_->stop_string(); }

const std::string& TextStream::text() const { return state_->text(); }

}  // namespace nextok

#include "kv/storage/codec.h"

#include <cstring>
#include <limits>
#include <utility>

#include "base/narrow.h"

namespace nextok::kv {
namespace {

template <class Number, class AnyView>
Number* first_channel(const AnyView& view, std::size_t token, std::size_t head) {
  return static_cast<Number*>(view.data) +
         (static_cast<std::ptrdiff_t>(token) * view.strides.token +
          static_cast<std::ptrdiff_t>(head) * view.strides.head);
}

// Calls visit(channel, number) for the numbers of one token and head.
template <class Number, class AnyView, class Visit>
void for_each_channel(const AnyView& view, std::size_t token, std::size_t head, Visit visit) {
  auto* first = first_channel<Number>(view, token, head);
  const auto count = static_cast<std::ptrdiff_t>(view.shape.head_size);
  const std::ptrdiff_t stride = view.strides.channel;
  if (stride == 1) {  // The usual case, apart so that it is vectorised.
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      visit(i, first[i]);
    }
  } else {
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      visit(i, first[i * stride]);
    }
  }
}

template <class Number>
void write(Record& record, std::size_t byte, Number number) {
  std::memcpy(&record[byte], &number, sizeof(number));
}

template <class Number>
float read(const Record& record, std::size_t byte) {
  Number number;
  std::memcpy(&number, &record[byte], sizeof(number));
  return widen(number);
}

void decode_affine(const Layout& layout, const Record& record, float* channels) {
  for (std::size_t group = 0; group < layout.groups; ++group) {
    const float scale = read<Float16>(record, layout.scale_in_record(group));
    const float bias = read<Float16>(record, layout.bias_in_record(group));
    for (std::size_t i = group * layout.group; i < (group + 1) * layout.group; ++i) {
      std::byte code{};
      if (layout.type == Type::affine8) {
        code = record[i];
      } else {
        const std::byte pair = record[i / kRun * kRunBytes + i % kRunBytes];
        code = i % kRun < kRunBytes ? pair & std::byte{15} : pair >> 4U;
      }
      channels[i] = static_cast<float>(std::to_integer<int>(code)) * scale + bias;
    }
  }
}

template <class Number>
void decode_numbers(const Layout& layout, const Record& record, float* channels) {
  for (std::size_t i = 0; i < layout.head_size; ++i) {
    channels[i] = read<Number>(record, i * sizeof(Number));
  }
}

}  // namespace

void gather(const View& view, std::size_t token, std::size_t head, float* channels) {
  const auto take = [=](std::ptrdiff_t i, auto number) { channels[i] = widen(number); };
  switch (view.type) {
    case Scalar::f32:
      for_each_channel<const float>(view, token, head, take);
      break;
    case Scalar::f16:
      for_each_channel<const Float16>(view, token, head, take);
      break;
    case Scalar::bf16:
      for_each_channel<const BFloat16>(view, token, head, take);
      break;
  }
}

const float* gather_heads(const View& view, std::size_t token, std::size_t first, std::size_t heads,
                          Channels& spare) {
  const std::size_t size = view.shape.head_size;
  if (view.type == Scalar::f32 && view.strides.channel == 1 &&
      std::cmp_equal(view.strides.head, size)) {
    return first_channel<const float>(view, token, first);
  }
  for (std::size_t head = 0; head < heads; ++head) {
    gather(view, token, first + head, &spare[head * size]);
  }
  return spare.data();
}

void scatter(const float* channels, const MutableView& view, std::size_t token, std::size_t head) {
  switch (view.type) {
    case Scalar::f32:
      for_each_channel<float>(view, token, head,
                              [=](std::ptrdiff_t i, float& to) { to = channels[i]; });
      break;
    case Scalar::f16:
      for_each_channel<Float16>(view, token, head, [=](std::ptrdiff_t i, Float16& to) {
        to = base::to_f16(channels[i]);
      });
      break;
    case Scalar::bf16:
      for_each_channel<BFloat16>(view, token, head, [=](std::ptrdiff_t i, BFloat16& to) {
        to = base::to_bf16(channels[i]);
      });
      break;
  }
}

float max_magnitude(Type type) {
  if (type == Type::f32) {
    return std::numeric_limits<float>::max();
  }
  return type == Type::bf16 ? base::kLargestBF16 : base::kLargestF16;
}

void encode(const Kernels& kernels, const Layout& layout, std::size_t heads, const float* channels,
            const float* unrotated_keys, Record& records) {
  const std::size_t count = heads * layout.head_size;
  switch (layout.type) {
    case Type::f32:
      std::memcpy(records.data(), channels, count * sizeof(float));
      break;
    case Type::f16:
      kernels.narrow(channels, count, records.data());
      break;
    case Type::bf16:
      for (std::size_t i = 0; i < count; ++i) {
        write(records, i * sizeof(BFloat16), base::to_bf16(channels[i]));
      }
      break;
    case Type::affine8:
    case Type::affine4:
      kernels.quantise(layout, heads, channels, unrotated_keys, records.data());
      break;
  }
}

void decode(const Layout& layout, const Record& record, float* channels) {
  switch (layout.type) {
    case Type::f32:
      decode_numbers<float>(layout, record, channels);
      break;
    case Type::f16:
      decode_numbers<Float16>(layout, record, channels);
      break;
    case Type::bf16:
      decode_numbers<BFloat16>(layout, record, channels);
      break;
    case Type::affine8:
    case Type::affine4:
      decode_affine(layout, record, channels);
      break;
  }
}

}  // namespace nextok::kv

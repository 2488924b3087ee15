#include "kv/channels.h"

#include <utility>

#include "kv/narrow.h"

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
      for_each_channel<Float16>(view, token, head,
                                [=](std::ptrdiff_t i, Float16& to) { to = to_f16(channels[i]); });
      break;
    case Scalar::bf16:
      for_each_channel<BFloat16>(
          view, token, head, [=](std::ptrdiff_t i, BFloat16& to) { to = to_bf16(channels[i]); });
      break;
  }
}

}  // namespace nextok::kv

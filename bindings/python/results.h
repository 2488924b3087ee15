#pragma once

#include <optional>

#include "bindings/python/values.h"
#include "nextok/decode/output_state.h"
#include "nextok/decode/records.h"

// Results as the plain classes of nextok.results, which own their data and can be pickled.
namespace nextok::python {

nb::object to_result(const TokenScores& scores);
nb::object to_result(const TokenRecord& record);
nb::object to_result(const LogprobReport& report);
nb::object to_result(const DecodeResult& result);  // A Reply.

template <class Value>
nb::object to_result(const std::optional<Value>& value) {
  return value ? to_result(*value) : nb::none();
}

}  // namespace nextok::python

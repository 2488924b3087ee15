#pragma once

#include <istream>
#include <ostream>
#include <span>

#include "nextok/error.h"

// A state's numbers as they lie in memory. The container of a saved sequence has the checksum.
namespace nextok::runtime::native {

template <class Number>
void write_numbers(std::ostream& out, std::span<const Number> numbers) {
  out.write(reinterpret_cast<const char*>(numbers.data()),
            static_cast<std::streamsize>(numbers.size_bytes()));
}

template <class Number>
void read_numbers(std::istream& in, std::span<Number> numbers) {
  if (!in.read(reinterpret_cast<char*>(numbers.data()),
               static_cast<std::streamsize>(numbers.size_bytes()))) {
    throw InputError("the saved state is cut short");
  }
}

}  // namespace nextok::runtime::native

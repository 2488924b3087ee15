#pragma once

#include <string>
#include <vector>

namespace nextok::bench {

struct Figure {
  std::string name;
  double value = 0;
  std::string unit;
};

using Figures = std::vector<Figure>;

}  // namespace nextok::bench

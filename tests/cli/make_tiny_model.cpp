// make_tiny_model PATH ARCHITECTURE METADATA writes a tiny model for the Python tests. The
// metadata is a JSON object.

#include <nlohmann/json.hpp>

#include "runtime/tiny_model.h"

int main(int argc, char** argv) {
  if (argc != 4) {
    return 2;
  }
  const auto given = nlohmann::json::parse(argv[3]);
  nextok::test::Metadata metadata;
  for (const auto& [key, value] : given.items()) {
    if (value.is_boolean()) {
      metadata[key] = value.get<bool>();
    } else if (value.is_number_integer()) {
      metadata[key] = value.get<std::uint32_t>();
    } else if (value.is_number()) {
      metadata[key] = value.get<float>();
    } else {
      metadata[key] = value.get<std::string>();
    }
  }
  nextok::test::write_tiny_model(argv[1], argv[2], metadata);
}

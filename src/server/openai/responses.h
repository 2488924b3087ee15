#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/generation.h"
#include "server/openai/openai.h"

// What the reader of /v1/responses hands to its writer.
namespace nextok::server::openai {

struct NamespacedName {
  std::string space;
  std::string name;
};

struct ResponsePlan {
  ResponseOptions options = {};
  Json echo = Json::object();  // The fields of the request that a response repeats,
  std::string tools = "[]";    // and its tools, as JSON text.
  // The functions of namespaces, by the names that the model knows.
  std::map<std::string, NamespacedName, std::less<>> namespaced = {};
};

std::unique_ptr<ResponseWriter> make_responses_writer(const Service& service, ResponsePlan plan);

}  // namespace nextok::server::openai

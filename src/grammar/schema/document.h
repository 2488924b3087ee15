#pragma once

#include <cstddef>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "grammar/limits.h"
#include "grammar/schema/types.h"
#include "nextok/json/text.h"

namespace nextok::grammar {

using Node = json::OrderedJson;

JsonTypes type_of(const Node& value);
// Such as "string or array".
std::string names_of(JsonTypes types);

// One schema with all its parts: where its references lead, and what in it is not enforced.
class Document {
 public:
  Document(const Node& root, Budget& budget);

  // The schema that the value of a $ref names. Throws InputError if the document has none.
  const Node& resolve(const Node& reference);
  // Whether more than one schema has a dynamic anchor, so that a target depends on the way there.
  bool has_dynamic_scopes();
  // Before draft 2019-09, the keywords beside a $ref do not count.
  [[nodiscard]] bool ignores_beside_references() const { return is_old_; }

  // Reports the keyword that has this value as not enforced.
  void mark_unenforced(const Node& value, std::string_view cause);
  // Reports something that the schema allows and the grammar cannot produce.
  void mark_unreachable(std::string_view what, std::string_view cause);
  [[nodiscard]] const std::vector<std::string>& unenforced() const { return unenforced_; }

  // Notes a part that no value meets. The first may tell why none meets the whole.
  void mark_empty(const Node& schema) {
    first_empty_ = first_empty_ != nullptr ? first_empty_ : &schema;
  }
  [[nodiscard]] std::string why_empty() const;

  [[nodiscard]] std::string path_of(const Node& value) const;
  [[noreturn]] void refuse(const Node& value, std::string_view valid) const;

 private:
  void index();
  void index(const Node& node, const std::string* base, bool is_map);
  const std::string* add_names(const Node& schema, const std::string* base);
  const Node* find(const std::string& base, std::string_view reference);
  const Node* follow_pointer(const Node* node, std::string_view pointer);

  const Node* root_;
  Budget* budget_;
  bool is_old_ = false;
  bool reads_plain_id_ = true;                // Draft 4 has `id` for $id.
  std::map<std::string, const Node*> named_;  // By URI, with a fragment for an anchor.
  std::unordered_map<const Node*, const std::string*> bases_;  // Of each reference.
  const std::string* root_base_ = nullptr;
  std::set<std::string> dynamic_anchors_;
  bool has_dynamic_scopes_ = false;
  const Node* first_empty_ = nullptr;
  std::set<const Node*> marked_;
  std::vector<std::string> unenforced_;
};

}  // namespace nextok::grammar

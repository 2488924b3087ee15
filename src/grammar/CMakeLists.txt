nextok_library(grammar
  SOURCES compiler.cpp
          matcher/constraint.cpp matcher/parser_states.cpp matcher/token_trie.cpp
          rules/chars.cpp rules/compiled_grammar.cpp rules/rules.cpp
          schema/containers.cpp schema/numbers.cpp schema/reader.cpp schema/strings.cpp
          schema/writer.cpp
          syntax/gbnf.cpp syntax/regex.cpp
  PUBLIC nextok::json PRIVATE fmt::fmt)

nextok_library(grammar
  SOURCES compiler.cpp grammar.cpp
          automata/chars.cpp automata/dfa.cpp automata/numbers.cpp automata/regex.cpp
          automata/regex_syntax.cpp
          gbnf/flat_rules.cpp gbnf/parser_states.cpp gbnf/reader.cpp gbnf/rules.cpp gbnf/writer.cpp
          matcher/byte_matcher.cpp matcher/forced_tokens.cpp matcher/matcher.cpp
          matcher/parser_masks.cpp matcher/segment_split.cpp matcher/token_group.cpp
          matcher/token_tables.cpp matcher/token_trie.cpp
          parser/collect.cpp parser/containers.cpp parser/parser.cpp parser/prune.cpp
          parser/terminals.cpp parser/text_lexer.cpp
          schema/algebra.cpp schema/build_arrays.cpp schema/build_objects.cpp schema/builder.cpp
          schema/document.cpp schema/formats.cpp schema/keywords.cpp schema/reader.cpp
          schema/sets.cpp schema/value_set.cpp
  PUBLIC nextok::json PRIVATE fmt::fmt)

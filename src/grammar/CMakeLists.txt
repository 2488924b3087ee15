nextok_library(grammar
  SOURCES rules/chars.cpp matcher/constraint.cpp syntax/gbnf.cpp schema/json_text.cpp matcher/lexicon.cpp matcher/llama_run.cpp schema/numbers.cpp
          rules/program.cpp matcher/readings.cpp syntax/regex.cpp rules/rules.cpp schema/strings.cpp
          grammar.cpp schema/schema.cpp schema/schema_reader.cpp schema/xml_arguments.cpp
  PUBLIC nextok::json PRIVATE fmt::fmt llama)

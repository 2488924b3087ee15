nextok_library(grammar
  SOURCES chars.cpp constraint.cpp gbnf.cpp json_text.cpp lexicon.cpp llama_run.cpp numbers.cpp
          program.cpp readings.cpp regex.cpp rules.cpp strings.cpp
          grammar.cpp schema.cpp schema_reader.cpp xml_arguments.cpp
  PUBLIC nextok::json PRIVATE fmt::fmt llama)

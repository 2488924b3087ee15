nextok_library(jinja
  SOURCES access.cpp arguments.cpp budget.cpp compare.cpp expression_parser.cpp expressions.cpp
          filters.cpp format.cpp globals.cpp is_tests.cpp lexer.cpp list_filters.cpp
          loops.cpp members.cpp names.cpp numbers.cpp operators.cpp parser.cpp print.cpp
          statements.cpp string_methods.cpp strings.cpp template.cpp text.cpp text_filters.cpp
          unicode.cpp value.cpp
  PUBLIC nlohmann_json::nlohmann_json PRIVATE fmt::fmt utf8proc::utf8proc)

add_subdirectory(jinja)

nextok_library(chat
  SOURCES dialect.cpp fields.cpp json_call.cpp messages.cpp prompter.cpp reply_constraint.cpp
          reply_grammar.cpp reply_parser.cpp tools.cpp xml_call.cpp
  PUBLIC nextok::jinja nextok::json PRIVATE fmt::fmt)

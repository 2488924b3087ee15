add_subdirectory(jinja)

nextok_library(chat
  SOURCES fields.cpp
          formats/json_call.cpp formats/known_formats.cpp formats/xml_call.cpp formats/xml_schema.cpp
          prompt/chat_template.cpp prompt/messages.cpp prompt/reasoning.cpp prompt/renderer.cpp
          prompt/tools.cpp
          reply/answer.cpp reply/automaton.cpp reply/constraints.cpp reply/format_constraint.cpp reply/parser.cpp
          reply/schemas.cpp reply/segmenter.cpp
  PUBLIC nextok::grammar nextok::jinja nextok::json PRIVATE fmt::fmt)

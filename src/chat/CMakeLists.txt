add_subdirectory(jinja)

nextok_library(chat
  SOURCES arguments/literal.cpp arguments/schema.cpp arguments/tagged.cpp
          formats/atoms.cpp formats/derive_calls.cpp formats/derive_framing.cpp formats/find.cpp
          formats/format.cpp formats/known_formats.cpp formats/round_trip.cpp formats/samples.cpp
          formats/writer.cpp
          prompt/chat_template.cpp prompt/history.cpp prompt/messages.cpp prompt/reasoning.cpp
          prompt/renderer.cpp prompt/results.cpp prompt/tool_text.cpp prompt/tools.cpp
          reply/answer.cpp reply/automaton.cpp reply/constraints.cpp reply/markers.cpp
          reply/parser.cpp reply/phrases.cpp reply/schemas.cpp reply/segmenter.cpp
  PUBLIC nextok::grammar nextok::jinja nextok::json PRIVATE fmt::fmt)

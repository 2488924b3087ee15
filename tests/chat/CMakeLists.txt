add_subdirectory(jinja)

nextok_test(chat_test LAYER chat
  SOURCES formats/known_formats_test.cpp formats/xml_schema_test.cpp prompt/renderer_test.cpp
          reply/constraints_test.cpp reply/format_constraint_test.cpp reply/parser_test.cpp
  LIBRARIES nextok::chat tiny_model_writer)

# test_real_chat.py runs the public interface through this.
nextok_program(chat_driver SOURCES chat_driver.cpp LIBRARIES nextok::engine)
nextok_tests_need(chat chat_driver nextok_cli)

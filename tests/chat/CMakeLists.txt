add_subdirectory(jinja)

nextok_test(chat_test LAYER chat
  SOURCES prompter_test.cpp reply_constraint_test.cpp reply_parser_test.cpp
  LIBRARIES nextok::chat)

# test_real_chat.py runs the public interface through this.
nextok_program(chat_driver SOURCES chat_driver.cpp LIBRARIES nextok::engine)
nextok_tests_need(chat chat_driver nextok_cli)

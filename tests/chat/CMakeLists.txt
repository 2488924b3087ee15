add_subdirectory(jinja)

nextok_test(chat_test LAYER chat
  SOURCES arguments/tagged_test.cpp formats/find_test.cpp prompt/history_test.cpp
          prompt/renderer_test.cpp reply/constraints_test.cpp reply/parser_test.cpp
          reply/policy_test.cpp
  LIBRARIES nextok::chat)

# test_real_chat.py runs the public interface through this.
nextok_program(chat_driver SOURCES chat_driver.cpp LIBRARIES nextok::engine)
nextok_tests_need(chat chat_driver nextok_cli)

nextok_program(format_driver SOURCES formats/format_driver.cpp LIBRARIES nextok::chat GTest::gtest)
target_include_directories(format_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(format_driver PRIVATE -O1)
nextok_tests_need(chat format_driver)

nextok_program(render_templates SOURCES render_templates.cpp LIBRARIES nextok::jinja)
nextok_tests_need(chat render_templates)

nextok_test(jinja_test LAYER chat SOURCES template_test.cpp LIBRARIES nextok::jinja)
target_compile_definitions(jinja_test PRIVATE NEXTOK_TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

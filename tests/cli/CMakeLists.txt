nextok_program(make_tiny_model SOURCES make_tiny_model.cpp
               LIBRARIES tiny_model_writer nlohmann_json::nlohmann_json)
nextok_tests_need(cli nextok_cli make_tiny_model)

nextok_test(gguf_test LAYER gguf SOURCES writer_test.cpp LIBRARIES tiny_model_writer)

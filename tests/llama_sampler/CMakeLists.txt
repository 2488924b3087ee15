nextok_test(llama_sampler_test LAYER llama_sampler SOURCES candidates_test.cpp context_test.cpp
            LIBRARIES nextok::llama_sampler nextok::engine tiny_model_writer)

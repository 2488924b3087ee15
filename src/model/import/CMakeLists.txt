nextok_library(model_import
  SOURCES config.cpp generation_config.cpp gguf_writer.cpp importer.cpp json_file.cpp
          safetensors.cpp supplement.cpp tensor_plan.cpp tokenizer_pipeline.cpp
          vocabulary.cpp weights.cpp
  PRIVATE nextok::io nextok::model_files fmt::fmt llama nlohmann_json::nlohmann_json)

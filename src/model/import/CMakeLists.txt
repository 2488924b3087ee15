nextok_library(model_import
  SOURCES config.cpp generation_config.cpp importer.cpp safetensors.cpp supplement.cpp
          tensor_plan.cpp vocabulary.cpp weights.cpp
  PUBLIC nextok::gguf PRIVATE nextok::json nextok::model_files nextok::tokenizer fmt::fmt)

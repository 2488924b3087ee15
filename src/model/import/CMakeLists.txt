nextok_library(model_import
  SOURCES cached_import.cpp config.cpp generation_config.cpp importer.cpp model_map.cpp
          safetensors.cpp supplement.cpp tensor_plan.cpp vocabulary.cpp weights.cpp
          families/families.cpp families/gemma3.cpp families/gemma4.cpp families/granite.cpp
          families/layers.cpp families/lfm2.cpp families/llama.cpp families/mistral.cpp
          families/phi3.cpp families/qwen.cpp families/qwen3_5.cpp families/rope.cpp
          families/smollm3.cpp
  PUBLIC nextok::gguf PRIVATE nextok::json nextok::model_files nextok::tokenizer fmt::fmt)

nextok_library(gguf SOURCES checks.cpp file.cpp format.cpp quantize.cpp writer.cpp
               PUBLIC nextok::io PRIVATE fmt::fmt)

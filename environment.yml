# What the library and the command build with. The tests' Python tools and the
# linters are in tests/environment.yml.
name: nextok
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ccache=4.14
  - cli11=2.7.2
  - cmake=4.4.4
  - fmt=12.2.0
  - gtest=1.18.0
  - libboost-headers=1.91.0
  - libcurl=8.23.0
  - libedit=3.1.20260512
  - libhwy=1.4.0
  - libiconv=1.18
  - libutf8proc=2.11.3
  - llama.cpp=9222=cpu*
  - ninja=1.13.2
  - nlohmann_json=3.12.0
  - openssl=3.6.5
  - pcre2=10.47
  - simdjson=4.6.11
  - xxhash=0.8.3

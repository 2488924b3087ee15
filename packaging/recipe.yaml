# The conda package, which build-conda builds.
package:
  name: nextok
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  script:
    - >-
      cmake $CMAKE_ARGS -G Ninja -S . -B build-conda -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib
      -DCMAKE_UNITY_BUILD=ON -DNEXTOK_TESTS=OFF
    - cmake --build build-conda --target install --parallel "$CPU_COUNT"

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
  host:
    - cli11 2.7.2.*
    - fmt 12.2.0.*
    - libboost-headers 1.91.0.*
    - libcurl 8.23.0.*
    - libedit 3.1.20260512.*
    - libhwy 1.4.0.*
    - libiconv 1.18.*
    - libutf8proc 2.11.3.*
    - llama.cpp 9222.* cpu*
    - nlohmann_json 3.12.0.*
    - openssl 3.6.5.*
    - pcre2 10.47.*
    - simdjson 4.6.11.*
    - xxhash 0.8.3.*
  run:
    # Any build of it, so that a user can choose CUDA or Metal.
    - llama.cpp 9222.*
    # Headers that find_package(nextok) looks for.
    - nlohmann_json
  ignore_run_exports:
    # It is compiled in from its header.
    from_package: [xxhash]

tests:
  - script:
      - nextok --version
      - nextok bench --help

about:
  summary: Exact, fast sampling and decoding for language models
  license: MIT
  license_file: LICENSE

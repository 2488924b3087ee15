# The outside references that the tests compare with, and the linters.
name: nextok-tools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22=22.1.0 # The compiler, and the built-in headers that clang-tidy needs.
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - jsonschema=4.26.0
  - mypy=1.20.0
  - nanobind=2.12.0
  - openai=2.29.0
  - pip=26.2.1
  - protobuf=7.35.1
  - pytest=9.1.1
  - python=3.12
  - pytorch=2.13.0=cpu*
  - ruff=0.16.9
  - scikit-build-core=1.1.1
  - sentencepiece=0.2.1
  - shellcheck=0.11.0
  - transformers=5.17.0

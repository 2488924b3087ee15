# For a Linux machine that has no C++ compiler of its own.
name: nextok-compiler
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils=2
  - gxx=14

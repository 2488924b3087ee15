# For compiling the CUDA kernels on a machine that has no nvcc. It uses the machine's own g++.
name: nextok-nvcc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-nvcc-impl=13.0
  - cuda-cudart-static=13.0

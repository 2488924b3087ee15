# A toolchain file: Debian's cross compiler for 64-bit Arm, with its programs run by qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# That CPU has NEON and no SVE, which is slow to emulate.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu)
# GCC otherwise remarks on every argument that releases before 10.1 passed in another way.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)

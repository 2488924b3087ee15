c_compiler_version:
  - if: linux
    then: "14"
cxx_compiler_version:
  - if: linux
    then: "14"
c_stdlib:
  - if: linux
    then: sysroot
    else: macosx_deployment_target
c_stdlib_version:
  - if: linux
    then: "2.28"
    else: "13.3"

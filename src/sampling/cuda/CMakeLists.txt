add_library(nextok_sampling_kernels OBJECT full_pick.cu history.cu logprobs.cu top_pick.cu)
target_link_libraries(nextok_sampling_kernels PRIVATE nextok::base)
target_include_directories(nextok_sampling_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_features(nextok_sampling_kernels PRIVATE cuda_std_20)
set_target_properties(nextok_sampling_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)

# These let kernels call the host's constexpr arithmetic, and make them round as the host does:
# nothing fused, no subnormal flushed, IEEE division. They override a user's --use_fast_math.
file(READ nvcc.options exact_options)
separate_arguments(exact_options UNIX_COMMAND "${exact_options}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS nvcc.options)
target_compile_options(nextok_sampling_kernels PRIVATE ${exact_options} -Xcompiler=-Wall,-Wextra)
if(NEXTOK_WERROR)
  target_compile_options(nextok_sampling_kernels PRIVATE --Werror=all-warnings)
endif()

nextok_library(sampling_cuda
  SOURCES params.cpp sampler.cpp $<TARGET_OBJECTS:nextok_sampling_kernels>
  PUBLIC nextok::sampling
  PRIVATE CUDA::cudart_static)

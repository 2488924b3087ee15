#include "runtime/native/simd/kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace nextok::runtime::native {

std::string_view dot_extension([[maybe_unused]] std::string_view target) {
#ifdef __x86_64__
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __get_cpuid_count(7, target == "avx2" ? 1 : 0, &eax, &ebx, &ecx, &edx);
  const bool has_avx_vnni = target == "avx2" && (eax & 1U << 4U) != 0;
  const bool has_avx512_vnni = target == "avx512" && (ecx & 1U << 11U) != 0;
  return has_avx_vnni || has_avx512_vnni ? "vnni" : "";
#elif defined(__aarch64__) && defined(__linux__)
  return target == "neon" && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? "dotprod" : "";
#elif defined(__ARM_FEATURE_DOTPROD)
  return target == "neon" ? "dotprod" : "";
#else
  return "";
#endif
}

}  // namespace nextok::runtime::native

// The sampler alone from C, for a runtime that keeps its own loop.

#include <nextok.h>
#include <stdio.h>

int main(void) {
  const float row[] = {1, 3, 3, -2, 2.5F, 0};
  const nextok_logits logits = {row, 6, NEXTOK_F32};
  nextok_settings* settings = NULL;
  nextok_sampler* sampler = NULL;
  int failed =
      nextok_settings_new(&settings) || nextok_settings_set_float(settings, "temperature", 1) ||
      nextok_settings_set_float(settings, "frequency_penalty", 0.5) ||
      nextok_settings_set_int(settings, "seed", 42) || nextok_sampler_new(settings, &sampler);
  for (int step = 0; step < 4 && !failed; ++step) {
    nextok_token token = 0;
    failed = nextok_sampler_sample(sampler, &logits, NULL, &token) != NEXTOK_OK;
    printf("%d ", token);
  }
  puts(failed ? nextok_last_error() : "");
  nextok_sampler_free(sampler);
  nextok_settings_free(settings);
  return failed;
}

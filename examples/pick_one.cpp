// The sampler alone, for a runtime that keeps its own loop.

#include <nextok/sampling.h>

#include <iostream>
#include <vector>

int main() {
  const std::vector<float> logits = {1, 3, 3, -2, 2.5F, 0};
  const nextok::Sampler sampler({.temperature = 1, .frequency_penalty = 0.5, .seed = 42});
  nextok::History history(sampler.settings());
  for (int step = 0; step < 4; ++step) {
    const nextok::Token token = sampler.pick(logits, {.history = &history});
    history.push(token);
    std::cout << token << ' ';
  }
  std::cout << '\n';
}

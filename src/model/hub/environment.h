#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace nextok::model::hub {

// The environment variables, read as huggingface_hub reads them. An empty one counts as unset.

std::filesystem::path cache_folder();

// The variable that forbids the network, or an empty string.
std::string offline_variable();

// What only a download needs, so that a mistake in it cannot keep a cached model from loading.
struct Network {
  std::string endpoint;      // without a closing slash
  std::string token;         // may be empty
  std::string certificates;  // PEM; empty leaves libcurl's own
  std::string certificate_folder;
  std::string http_proxy;  // libcurl finds the other proxy variables by itself
  std::chrono::duration<double> metadata_timeout{};
  std::chrono::duration<double> download_timeout{};
};

Network network_settings();

// The whole of a small file without the white space around it; empty if it cannot be read.
std::string read_trimmed(const std::filesystem::path& path);

}  // namespace nextok::model::hub

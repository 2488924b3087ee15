#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace nextok::model::hub {

// The environment variables, read as huggingface_hub reads them. An empty one counts as unset.

std::filesystem::path cache_folder();

// HF_ENDPOINT without a trailing slash, and not checked; or an empty string.
std::string mirror_address();

// The variable that forbids the network, or an empty string.
std::string offline_variable();

// The network settings. They are read only for a download, so that a mistake in them cannot keep a
// cached model from loading.
struct Network {
  std::string endpoint;      // Without a trailing slash.
  std::string token;         // May be empty.
  std::string certificates;  // PEM. If it is empty, libcurl uses its own.
  std::string certificate_folder;
  std::string http_proxy;  // libcurl finds the other proxy variables by itself.
  std::chrono::duration<double> metadata_timeout{};
  std::chrono::duration<double> download_timeout{};
};

Network network_settings();

// The whole of a small file without the white space around it; empty if it cannot be read.
std::string read_trimmed(const std::filesystem::path& path);

}  // namespace nextok::model::hub

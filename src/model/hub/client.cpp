#include "model/hub/client.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/file_lock.h"
#include "model/hub/download.h"
#include "model/hub/http.h"
#include "model/hub/name.h"
#include "model/hub/retry.h"

namespace nextok::model::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxListingBytes = std::size_t{64} << 20U;
constexpr long kBadRequest = 400;
constexpr long kUnauthorized = 401;
constexpr long kForbidden = 403;
constexpr long kNotFound = 404;

Revision parse_revision(const std::string& body, const std::string& repo) {
  Revision revision;
  try {
    const auto info = nlohmann::json::parse(body);
    revision.commit = info.at("sha").get<std::string>();
    for (const auto& sibling : info.at("siblings")) {
      if (auto file = sibling.at("rfilename").get<std::string>(); is_contained(file)) {
        revision.files.insert(std::move(file));
      }
    }
  } catch (const nlohmann::json::exception&) {
    throw Error(fmt::format("the hub's answer about {} is not a list of files", repo));
  }
  if (!is_git_hash(revision.commit)) {
    throw Error(fmt::format("the hub gave '{}' as the commit of {}, which is not a hash",
                            printable(revision.commit), repo));
  }
  return revision;
}

RemoteFile parse_file(const Response& response, const std::string& name) {
  const auto linked_or = [&](const char* linked, const char* plain) {
    return response.header(response.headers.contains(linked) ? linked : plain);
  };
  RemoteFile file{.name = name, .etag = linked_or("x-linked-etag", "etag")};
  if (file.etag.starts_with("W/")) {
    file.etag.erase(0, 2);
  }
  std::erase(file.etag, '"');
  if (!is_git_hash(file.etag)) {
    throw Error(fmt::format("the hub gave '{}' as the etag of {}, which is not a checksum",
                            printable(file.etag), name));
  }
  const std::string size = linked_or("x-linked-size", "content-length");
  if (std::from_chars(size.data(), size.data() + size.size(), file.size).ec != std::errc()) {
    throw Error(fmt::format("the hub did not give the size of {}", name));
  }
  return file;
}

class HttpClient final : public Client {
 public:
  HttpClient(const Cache& cache, const Reporter& reporter)
      : cache_(&cache), reporter_(&reporter), http_(network_settings(), reporter) {}

  Revision resolve(const std::string& revision, bool retry) override {
    const std::string& repo = cache_->repo();
    const auto attempt = [&] {
      std::string body;
      const auto collect = [&](const Response& /*response*/, std::string_view bytes) {
        if (body.append(bytes).size() > kMaxListingBytes) {
          throw Error(fmt::format("the hub's answer about {} is too long", repo));
        }
      };
      send({.path = fmt::format("/api/models/{}/revision/", repo),
            .last_segment = revision,
            .subject = fmt::format("model '{}'", Name{.repo = repo, .revision = revision}.text()),
            .idle_timeout = http_.network().metadata_timeout,
            .on_body = collect},
           "is not a local path, and ");
      Revision found = parse_revision(body, repo);
      if (is_git_hash(revision) && found.commit != revision) {
        throw Error(fmt::format("the hub gave the commit {} of {} in place of {}", found.commit,
                                repo, revision));
      }
      return found;
    };
    return retry ? Retry(*reporter_).run(attempt) : attempt();
  }

  void download(const std::string& commit, const std::string& name) override {
    Request request{.path = fmt::format("/{}/resolve/{}/{}", cache_->repo(), commit, name),
                    .subject = fmt::format("{} of {}", name, cache_->repo()),
                    .idle_timeout = http_.network().metadata_timeout};
    const RemoteFile file =
        parse_file(Retry(*reporter_).run([&] { return send(request); }), request.subject);

    const FileLock lock(cache_->lock(file.etag), *reporter_);
    const fs::path blob = cache_->blob(file.etag);
    if (!fs::exists(blob) || fs::file_size(blob) != file.size) {
      request.idle_timeout = http_.network().download_timeout;
      // Each attempt starts from the hub, since the signed address that it redirects to expires.
      const auto get = [&](std::uint64_t offset, auto on_body) {
        request.offset = offset;
        request.on_body = std::move(on_body);
        send(request);
      };
      download_blob(file, blob, get, *reporter_);
    }
    cache_->link(commit, name, file.etag);
  }

 private:
  // `also` is added to the message if the hub does not have the subject.
  Response send(const Request& request, std::string_view also = "") {
    Response response = http_.send(request);
    const long status = response.status;
    if (status < kBadRequest) {
      return response;
    }
    const char* token_advice =
        http_.network().token.empty() ? "set HF_TOKEN" : "check that your token grants access";
    if (response.header("x-error-code") == "GatedRepo") {
      throw InputError(fmt::format("model '{0}' is gated: accept its terms at {1}/{0} and {2}",
                                   cache_->repo(), http_.origin(), token_advice));
    }
    if (response.header("x-error-code") == "RevisionNotFound") {
      throw InputError(fmt::format("{}: the repository has no such branch, tag or commit ({})",
                                   request.subject, response.describe()));
    }
    // Only the hub's own message tells a bad token, a missing right and a disabled repository
    // apart.
    const std::string message = response.header("x-error-message");
    if (message == "Invalid credentials in Authorization header") {
      throw InputError(fmt::format("{} refused your token ({}): renew it, or unset HF_TOKEN",
                                   http_.origin(), response.describe()));
    }
    if (status == kForbidden && !message.empty()) {
      throw InputError(fmt::format("{} refused access to {} ({})", http_.origin(), request.subject,
                                   response.describe()));
    }
    // Without a token, the hub answers 401 alike for what is private and what does not exist.
    if (status == kUnauthorized || status == kForbidden || status == kNotFound) {
      throw InputError(
          fmt::format("{} {}is not available from {} ({}): check the name, or, if it is "
                      "private, {}",
                      request.subject, also, http_.origin(), response.describe(), token_advice));
    }
    throw Error(fmt::format("cannot get {} from {}: {}", request.subject, http_.origin(),
                            response.describe()));
  }

  const Cache* cache_;
  const Reporter* reporter_;
  Http http_;
};

}  // namespace

std::unique_ptr<Client> make_client(const Cache& cache, const Reporter& reporter) {
  return std::make_unique<HttpClient>(cache, reporter);
}

}  // namespace nextok::model::hub

#pragma once

#include <memory>
#include <string>

#include "model/hub/cache.h"
#include "model/reporter.h"

namespace nextok::model::hub {

struct Revision {
  std::string commit;
  FileSet files;
};

// One repository on the hub. A refusal by the hub throws InputError, and a network failure throws
// Error.
class Client {
 public:
  Client() = default;
  virtual ~Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // The commit of a branch, a tag or a hash. A caller with something to fall back on asks for no
  // retries.
  virtual Revision resolve(const std::string& revision, bool retry) = 0;
  // Puts a verified file into the commit's snapshot.
  virtual void download(const std::string& commit, const std::string& file) = 0;
};

// Null in a build without NEXTOK_HUB. Both arguments must outlive the client.
std::unique_ptr<Client> make_client(const Cache& cache, const Reporter& reporter);

}  // namespace nextok::model::hub

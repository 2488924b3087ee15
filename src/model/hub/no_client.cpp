#include "model/hub/client.h"

namespace nextok::model::hub {

std::unique_ptr<Client> make_client(const Cache& /*cache*/, const Reporter& /*reporter*/) {
  return nullptr;
}

}  // namespace nextok::model::hub

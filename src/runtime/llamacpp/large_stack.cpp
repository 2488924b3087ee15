#include "runtime/llamacpp/large_stack.h"

#include <pthread.h>

#include <cerrno>
#include <future>
#include <new>
#include <system_error>

#include "nextok/error.h"

namespace nextok::runtime::llamacpp {

void run_with_stack(std::size_t bytes, const std::function<void()>& work) {
  using Task = std::packaged_task<void()>;
  Task task(std::cref(work));
  std::future<void> result = task.get_future();
  const auto run = [](void* given) -> void* {
    (*static_cast<Task*>(given))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run, &task);
  pthread_attr_destroy(&attributes);
  if (error == EAGAIN) {
    throw std::bad_alloc();  // There is no memory for the stack.
  }
  if (error != 0) {
    throw Error("cannot start a thread: " + std::generic_category().message(error));
  }
  pthread_join(thread, nullptr);
  result.get();
}

}  // namespace nextok::runtime::llamacpp

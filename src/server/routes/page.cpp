// The page at /, and its files under /page/.

#include <fmt/format.h>

#include <algorithm>

#include "server/page_files.h"
#include "server/routes/routes.h"

namespace nextok::server {
namespace {

// Only the server's own files and routes. With trusted types on and no policy allowed, a browser
// refuses to parse any string as markup.
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

std::string media_type(std::string_view name) {
  const std::string_view extension = name.substr(name.rfind('.') + 1);
  if (extension == "svg") {
    return "image/svg+xml";
  }
  return fmt::format("text/{}; charset=utf-8", extension == "js" ? "javascript" : extension);
}

}  // namespace

HttpResponse page(RequestContext& context) {
  const std::string_view name =
      context.path == "/"
          ? "index.html"
          : std::string_view(context.path).substr(std::string_view("/page/").size());
  const std::span<const PageFile> files = page_files();
  const auto file = std::ranges::find(files, name, &PageFile::name);
  if (file == files.end()) {
    throw HttpError(404, fmt::format("the page has no file {}", json::excerpt(name)));
  }
  return {.body = std::string(file->bytes),
          .content_type = media_type(name),
          .headers = {{"Content-Security-Policy", kPagePolicy},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Cache-Control", "no-cache"}}};
}

}  // namespace nextok::server

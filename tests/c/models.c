#include "models.h"

static char** arguments;

void read_arguments(int argc, char** argv) {
  CHECK(argc == 3 && nextok_has_engine());
  arguments = argv;
}

const char* model_path(void) { return arguments[1]; }

nextok_load_options load_options(void) {
  return (nextok_load_options){.struct_size = sizeof(nextok_load_options),
                               .runtime = arguments[2],
                               .context = 256,
                               .parallel = 2,
                               .threads = 1,
                               .draft = NEXTOK_DRAFT_NONE};
}

nextok_engine* loaded_engine(void) {
  const nextok_load_options options = load_options();
  nextok_engine* engine = NULL;
  OK(nextok_engine_new(&engine));
  OK(nextok_engine_load(engine, model_path(), &options));
  return engine;
}

nextok_settings* seeded(int max_tokens) {
  nextok_settings* settings = NULL;
  OK(nextok_settings_new(&settings));
  OK(nextok_settings_set_int(settings, "seed", 7));
  OK(nextok_settings_set_int(settings, "max_tokens", max_tokens));
  OK(nextok_settings_set_bool(settings, "ignore_eos", 1));
  return settings;
}

nextok_reply* generate(nextok_engine* engine, const nextok_request* request) {
  nextok_reply* reply = NULL;
  OK(nextok_engine_generate(engine, request, NULL, NULL, &reply));
  return reply;
}

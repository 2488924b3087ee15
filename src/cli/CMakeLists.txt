nextok_program(nextok_cli
  SOURCES
    bench.cpp bench_complete.cpp bench_engine.cpp bench_grammar.cpp bench_kv.cpp bench_llama.cpp
    bench_report.cpp bench_runtime.cpp commands/chat.cpp flags/chat_options.cpp commands/complete.cpp terminal/console.cpp
    flags/engine_options.cpp flags/benchmarks.cpp flags/parser.cpp flags/shared.cpp flags/subcommands.cpp
    commands/generate.cpp terminal/ghost_editor.cpp main.cpp files/npy.cpp files/pick_dumps.cpp terminal/progress.cpp commands/pull.cpp
    terminal/reply_printer.cpp commands/reply_report.cpp commands/sample.cpp commands/serve.cpp flags/setting_flags.cpp terminal/suggester.cpp
    terminal/terminal.cpp files/text_input.cpp terminal/escape.cpp files/output_files.cpp
  LIBRARIES nextok::bench nextok::server CLI11::CLI11 fmt::fmt)
set_target_properties(nextok_cli PROPERTIES OUTPUT_NAME nextok)
set_source_files_properties(flags/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS NEXTOK_VERSION="${PROJECT_VERSION}"
  # It runs once, and CLI11 takes several times as long to compile with full optimisation.
  # At -O0, the linker would give the whole program its slow copies of std::string's functions.
  COMPILE_OPTIONS -O1)

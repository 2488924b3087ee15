nextok_program(nextok_cli
  SOURCES
    bench.cpp bench_complete.cpp bench_engine.cpp bench_grammar.cpp bench_kv.cpp bench_llama.cpp
    bench_report.cpp bench_runtime.cpp chat.cpp chat_options.cpp complete.cpp console.cpp
    engine_options.cpp flags/benchmarks.cpp flags/parser.cpp flags/shared.cpp flags/subcommands.cpp
    generate.cpp ghost_editor.cpp main.cpp npy.cpp pick_dumps.cpp progress.cpp pull.cpp
    reply_printer.cpp reply_report.cpp sample.cpp serve.cpp setting_flags.cpp suggester.cpp
    terminal.cpp text_input.cpp escape.cpp output_files.cpp
  LIBRARIES nextok::bench nextok::server CLI11::CLI11 fmt::fmt)
set_target_properties(nextok_cli PROPERTIES OUTPUT_NAME nextok)
set_source_files_properties(flags/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS NEXTOK_VERSION="${PROJECT_VERSION}"
  # It runs once, and CLI11 takes several times as long to compile with full optimisation.
  # At -O0, the linker would give the whole program its slow copies of std::string's functions.
  COMPILE_OPTIONS -O1)

# What the command shares with nextok-bench: flags, the console and reading text files.
nextok_library(cli_common
  SOURCES
    files/text_input.cpp
    flags/model_loader.cpp flags/option_flags.cpp flags/parser.cpp flags/shared.cpp
    flags/suggestions.cpp
    terminal/console.cpp terminal/escape.cpp
  PUBLIC nextok::engine nextok::io
  PRIVATE CLI11::CLI11 fmt::fmt)

nextok_program(nextok_cli
  SOURCES
    main.cpp
    batch/input.cpp batch/lines.cpp batch/output.cpp batch/progress.cpp
    commands/batch.cpp commands/score.cpp
    commands/arguments.cpp commands/cached_models.cpp commands/chat_input.cpp
    commands/bench.cpp commands/chat.cpp commands/complete.cpp commands/generate.cpp
    commands/pull.cpp commands/reply_report.cpp commands/sample.cpp commands/serve.cpp
    files/npy.cpp files/output_files.cpp
    flags/subcommands.cpp
    terminal/ghost_editor.cpp terminal/history.cpp terminal/line_editor.cpp
    terminal/reply_printer.cpp terminal/terminal.cpp terminal/wide_text.cpp
  LIBRARIES nextok::cli_common nextok::server fmt::fmt Editline::Editline)
set_target_properties(nextok_cli PROPERTIES OUTPUT_NAME nextok)
set_source_files_properties(flags/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS NEXTOK_VERSION="${PROJECT_VERSION}"
  # It runs once, and CLI11 takes several times as long to compile with full optimisation.
  # At -O0, the linker would give the whole program its slow copies of std::string's functions.
  COMPILE_OPTIONS -O1)

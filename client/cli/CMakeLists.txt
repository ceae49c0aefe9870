find_package(CLI11 REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)

# What reads users' files and text. It needs no gRPC, so the fuzzers can have it alone.
devbroker_library(cli_parsers
  SOURCES conditions.cc npy_header.cc npy_reader.cc npz_member.cc output_file.cc
  DEPS devbroker::base devbroker::client_values
  PRIVATE_DEPS PkgConfig::LIBZIP)

devbroker_library(cli
  SOURCES access_commands.cc admin_commands.cc check.cc check_command.cc check_report.cc
    command_line.cc commands.cc console.cc decision_commands.cc decision_text.cc device_commands.cc
    exit_code.cc flag_values.cc grammar.cc interruption.cc job_commands.cc json.cc lease_commands.cc
    lease_text.cc progress_line.cc row_printer.cc table.cc text_width.cc words.cc
  DEPS devbroker::cli_parsers devbroker::client
  PRIVATE_DEPS devbroker::version CLI11::CLI11)

# Optimizing CLI11's templates takes long, and they run once.
set_source_files_properties(grammar.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

devbroker_program(devbroker SOURCES main.cc DEPS devbroker::cli PkgConfig::GRPC)

add_subdirectory(operator)
add_subdirectory(run)

find_package(CLI11 REQUIRED)

devbroker_library(cli
  SOURCES command_line.cc console.cc decision_commands.cc device_commands.cc exit_code.cc
    job_commands.cc json.cc lease_commands.cc npy_header.cc npy_reader.cc output_file.cc
    progress_line.cc row_printer.cc table.cc words.cc
  DEPS devbroker::client devbroker::base
  PRIVATE_DEPS devbroker::version CLI11::CLI11)
# Optimizing CLI11's templates takes long, and they run once.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

devbroker_program(devbroker SOURCES main.cc DEPS devbroker::cli)

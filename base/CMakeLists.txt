devbroker_library(base
  SOURCES error.cc locations.cc mapping.cc misspelling.cc packet.cc quantity.cc text.cc worker.cc
  DEPS absl::cord absl::int128 absl::random_random absl::status absl::statusor absl::str_format absl::strings absl::time Threads::Threads)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
add_custom_target(devbroker_write_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
    -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/WriteVersion.cmake
  BYPRODUCTS ${version_source} VERBATIM)
devbroker_library(version SOURCES ${version_source})
add_dependencies(devbroker_version devbroker_write_version)

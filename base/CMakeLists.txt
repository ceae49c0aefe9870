devbroker_library(base
  SOURCES error.cc locations.cc quantity.cc text.cc
  DEPS absl::cord absl::int128 absl::status absl::statusor absl::str_format absl::strings absl::time Threads::Threads)

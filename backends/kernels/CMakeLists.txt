# The host's side of the GPU kernels. Each back end compiles entry_points.cu for its own vendor.
devbroker_library(kernels
  SOURCES add_scalar_launch.cc nonzero_launch.cc
  DEPS devbroker::hal
  PRIVATE_DEPS absl::int128)

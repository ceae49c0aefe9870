# The host's side of the GPU kernels. Each back end compiles nonzero.cu with its vendor's compiler.
devbroker_library(kernels
  SOURCES nonzero_launch.cc
  DEPS devbroker::hal
  PRIVATE_DEPS absl::int128)

find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)

devbroker_library(access
  SOURCES access_policy.cc audit.cc certificates.cc rules.cc throttle.cc tokens.cc
  DEPS devbroker::leases
  PRIVATE_DEPS OpenSSL::Crypto spdlog::spdlog)

#ifndef DEVBROKER_CLIENT_KUBERNETES_API_SERVER_H_
#define DEVBROKER_CLIENT_KUBERNETES_API_SERVER_H_

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/status/statusor.h"

namespace devbroker::kube {

using Json = nlohmann::json;

// Calls Kubernetes's API server as the pod's service account. Thread-safe.
class ApiServer {
 public:
  // The folder `account` has the files `token` and `ca.crt`. They are read for each call, since the
  // kubelet replaces them.
  ApiServer(std::string url, std::filesystem::path account);

  // An answer of 404 is NOT_FOUND.
  absl::StatusOr<Json> Call(const char* method, const std::string& path,
                            const Json& body = nullptr) const;

 private:
  const std::string url_;
  const std::filesystem::path account_;
};

// What is at a JSON pointer, such as "/metadata/uid". Null if nothing is.
const Json& At(const Json& json, const char* pointer);
// The same for a string. Empty if there is none.
std::string TextAt(const Json& json, const char* pointer);

// For a path or a query.
std::string Escaped(const std::string& text);

}  // namespace devbroker::kube

#endif  // DEVBROKER_CLIENT_KUBERNETES_API_SERVER_H_

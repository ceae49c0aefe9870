#include "server/rpc/tls.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>

#include <optional>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

// gRPC's own watcher of files would take up a certificate without its key, and then fail every
// handshake.
class RotatingCredentials final : public grpc::ServerCredentials {
 public:
  RotatingCredentials(TlsFiles files, TlsMaterial first)
      : files_(std::move(files)), latest_(first), fresh_(std::move(first)) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    const auto fetch = [](void* self, grpc_ssl_server_certificate_config** config) {
      return static_cast<RotatingCredentials*>(self)->Fetch(*config);
    };
    grpc_server_credentials* const credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            files_.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                     : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY,
            fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  grpc_ssl_certificate_config_reload_status Fetch(grpc_ssl_server_certificate_config*& config) {
    const MutexLock lock(mutex_);
    if (!fresh_) LookAgain();
    if (!fresh_) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const auto& [certificate, key, client_ca] = *fresh_;
    const absl::Time expiry = ExpiryOf(certificate);
    spdlog::log(expiry > absl::Now() ? spdlog::level::info : spdlog::level::warn,
                "serving TLS with {}, which is valid until {}", Quote(files_.certificate.string()),
                absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", expiry, absl::UTCTimeZone()));
    const grpc_ssl_pem_key_cert_pair pair = {key.c_str(), certificate.c_str()};
    // gRPC insists on roots, even when it asks no client for a certificate.
    const std::string& roots = client_ca.empty() ? certificate : client_ca;
    config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    fresh_.reset();
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  void LookAgain() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    absl::StatusOr<TlsMaterial> read = ReadTlsFiles(files_);
    if (read == latest_) return;
    latest_ = std::move(read);
    const absl::Status fit = latest_.ok() ? CheckTlsMaterial(*latest_, files_) : latest_.status();
    if (fit.ok()) {
      fresh_ = *latest_;
    } else {
      spdlog::warn("{}; the earlier files still serve", std::string(fit.message()));
    }
  }

  const TlsFiles files_;
  Mutex mutex_;
  absl::StatusOr<TlsMaterial> latest_ ABSL_GUARDED_BY(mutex_);  // Fit or not.
  std::optional<TlsMaterial> fresh_ ABSL_GUARDED_BY(mutex_);    // Until gRPC has it.
};

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> TlsCredentials(const TlsFiles& files) {
  ASSIGN_OR_RETURN(TlsMaterial material, ReadTlsFiles(files));
  RETURN_IF_ERROR(CheckTlsMaterial(material, files));
  return std::make_shared<RotatingCredentials>(files, std::move(material));
}

}  // namespace devbroker::server

#include "server/access/certificates.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/unique_fd.h"

namespace devbroker::server {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

struct Free {
  void operator()(BIO* text) const { BIO_free(text); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
};
template <typename T>
using Owned = std::unique_ptr<T, Free>;

Owned<BIO> Open(const std::string& pem) {
  return Owned<BIO>(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// OpenSSL would otherwise ask for one on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

// None if any is damaged, as the last one is in a file that is being written.
std::vector<Owned<X509>> CertificatesIn(const std::string& pem) {
  std::vector<Owned<X509>> certificates;
  const Owned<BIO> text = Open(pem);
  while (X509* next = PEM_read_bio_X509(text.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) certificates.clear();
  ERR_clear_error();  // gRPC reads this thread's errors as its own.
  return certificates;
}

absl::Status Unfit(const std::filesystem::path& file, absl::string_view why) {
  return Error(reason::kBadRequest, "can't use ", Quote(file.string()), " for TLS: ", why);
}

absl::StatusOr<std::string> Read(const std::filesystem::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text;
  std::array<char, 4096> block;
  while (text.size() <= kMaxFileBytes) {
    const ssize_t size = file.valid() ? read(file.get(), block.data(), block.size()) : -1;
    if (size < 0) return Unfit(path, std::strerror(errno));
    if (size == 0) return text;
    text.append(block.data(), size);
  }
  return Unfit(path, "it is over 1 MiB");
}

}  // namespace

absl::StatusOr<TlsMaterial> ReadTlsFiles(const TlsFiles& files) {
  TlsMaterial material;
  ASSIGN_OR_RETURN(material.certificate, Read(files.certificate));
  ASSIGN_OR_RETURN(material.key, Read(files.key));
  if (!files.client_ca.empty()) {
    ASSIGN_OR_RETURN(material.client_ca, Read(files.client_ca));
  }
  return material;
}

absl::Status CheckTlsMaterial(const TlsMaterial& material, const TlsFiles& files) {
  constexpr const char* kNoCertificate = "it holds no certificate in PEM form, or a damaged one";
  const std::vector<Owned<X509>> chain = CertificatesIn(material.certificate);
  if (chain.empty()) return Unfit(files.certificate, kNoCertificate);
  if (!files.client_ca.empty() && CertificatesIn(material.client_ca).empty()) {
    return Unfit(files.client_ca, kNoCertificate);
  }
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Open(material.key).get(), nullptr, NoPassword, nullptr));
  const bool matches = key != nullptr && X509_check_private_key(chain[0].get(), key.get()) == 1;
  ERR_clear_error();
  if (matches) return absl::OkStatus();
  return Unfit(files.key, key == nullptr
                              ? "it holds no private key in PEM form, or one with a password"
                              : "it is not the key of " + Quote(files.certificate.string()));
}

absl::Time ExpiryOf(const std::string& pem) {
  const std::vector<Owned<X509>> chain = CertificatesIn(pem);
  std::tm end = {};
  if (chain.empty() || ASN1_TIME_to_tm(X509_get0_notAfter(chain[0].get()), &end) != 1) {
    return absl::InfinitePast();
  }
  return absl::FromTM(end, absl::UTCTimeZone());
}

}  // namespace devbroker::server

#include "client/kubernetes/api_server.h"

#include <curl/curl.h>

#include <array>
#include <fstream>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace devbroker::kube {
namespace {

constexpr long kTimeoutSeconds = 10;

size_t Append(const char* bytes, size_t size, size_t count, void* text) {
  static_cast<std::string*>(text)->append(bytes, size * count);
  return size * count;
}

}  // namespace

ApiServer::ApiServer(std::string url, std::filesystem::path account)
    : url_(std::move(url)), account_(std::move(account)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

absl::StatusOr<Json> ApiServer::Call(const char* method, const std::string& path,
                                     const Json& body) const {
  std::string token;
  if (!(std::ifstream(account_ / "token") >> token)) {
    return absl::FailedPreconditionError("can't read the service account's token in " +
                                         Quote(account_.string()));
  }
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  const std::string sent = body.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::string received;
  std::array<char, CURL_ERROR_SIZE> cause = {};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, (url_ + path).c_str());
  set(CURLOPT_CUSTOMREQUEST, method);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  set(CURLOPT_CAINFO, (account_ / "ca.crt").c_str());
  set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  set(CURLOPT_PROXY, "");
  set(CURLOPT_TIMEOUT, kTimeoutSeconds);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_WRITEFUNCTION, Append);
  set(CURLOPT_WRITEDATA, &received);
  set(CURLOPT_ERRORBUFFER, cause.data());
  if (!body.is_null()) set(CURLOPT_POSTFIELDS, sent.c_str());
  if (curl_easy_perform(curl.get()) != CURLE_OK) {
    return absl::UnavailableError(
        absl::StrCat("can't reach the API server at ", url_, ": ", cause.data()));
  }

  long code = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &code);
  Json answer = Json::parse(received, nullptr, /*allow_exceptions=*/false);
  if (code / 100 == 2 && answer.is_object()) return answer;
  return absl::Status(code == 404 ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
                      absl::StrCat("the API server answered ", method, " ", path, " with ", code,
                                   ": ", TextAt(answer, "/message")));
}

const Json& At(const Json& json, const char* pointer) {
  static const Json nothing;
  const Json::json_pointer place(pointer);
  return json.contains(place) ? json[place] : nothing;
}

std::string TextAt(const Json& json, const char* pointer) {
  const Json& found = At(json, pointer);
  return found.is_string() ? found.get<std::string>() : "";
}

std::string Escaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace devbroker::kube

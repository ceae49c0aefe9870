// The service that sums device time.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "devbroker/v1/usage.grpc.pb.h"
#include "server/rpc/from_api.h"
#include "server/rpc/services.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

constexpr uint32_t kDefaultPageSize = 1000;
constexpr uint32_t kMaxPageSize = 10'000;
constexpr size_t kEnoughPageBytes = size_t{2} << 20;
constexpr size_t kMaxOwnerBytes = 4096;

// An owner and a device.
using Key = std::pair<std::string, std::string>;

// Either name may have any character, so the owner's length comes first.
std::string TokenFor(const v1::Usage& last) {
  return absl::StrCat(last.owner().size(), ":", last.owner(), last.device());
}

// For an empty token, a key before all others.
absl::StatusOr<Key> KeyInToken(const std::string& token) {
  if (token.empty()) return Key();
  const std::pair<std::string, std::string> halves = absl::StrSplit(token, absl::MaxSplits(':', 1));
  const std::string& names = halves.second;
  size_t owner_bytes = 0;
  if (!absl::SimpleAtoi(halves.first, &owner_bytes) || owner_bytes >= names.size()) {
    return Error(reason::kBadRequest, Quote(token), " is not a page token of this call");
  }
  return Key(names.substr(0, owner_bytes), names.substr(owner_bytes));
}

absl::StatusOr<UsageQuery> QueryOf(const v1::GetUsageRequest& request, absl::Time now) {
  UsageQuery query{.now = now};
  if (request.has_since()) {
    ASSIGN_OR_RETURN(query.since, FromApi(request.since(), "`since`"));
  }
  if (request.has_until()) {
    ASSIGN_OR_RETURN(query.until, FromApi(request.until(), "`until`"));
  }
  if (query.until < query.since) {
    return Error(reason::kBadRequest, "the period ends before it begins; swap `since` and `until`");
  }
  RETURN_IF_ERROR(CheckLimit("the length of the owner", request.owner().size(), kMaxOwnerBytes));
  if (!request.owner().empty()) query.owner = request.owner();
  return query;
}

void FillUsagePage(const std::vector<Usage>& usage, const Key& after, uint32_t page_size,
                   v1::GetUsageResponse& response) {
  const int most =
      static_cast<int>(page_size == 0 ? kDefaultPageSize : std::min(page_size, kMaxPageSize));
  size_t bytes = 0;
  for (const Usage& sum : usage) {
    if (Key(sum.owner, sum.device) <= after) continue;
    if (response.usage_size() == most || bytes > kEnoughPageBytes) {
      return response.set_next_page_token(TokenFor(*response.usage().rbegin()));
    }
    v1::Usage& added = *response.add_usage();
    added.set_owner(sum.owner);
    added.set_device(sum.device);
    added.set_device_hours(sum.device_hours);
    added.set_type(static_cast<v1::DeviceType>(sum.type));
    bytes += added.ByteSizeLong();
  }
}

class UsageService final : public BrokerService<v1::UsageService> {
 public:
  using BrokerService::BrokerService;

  UnaryReactor* GetUsage(CallContext* context, const v1::GetUsageRequest* request,
                         v1::GetUsageResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(UsageQuery query, QueryOf(*request, broker().clock.WallNow()));
          RETURN_IF_ERROR(NarrowToVisible(caller, query.owner));
          ASSIGN_OR_RETURN(const Key after, KeyInToken(request->page_token()));
          broker().store.FindUsage(
              std::move(query),
              [call, response, after,
               page_size = request->page_size()](const absl::StatusOr<std::vector<Usage>>& usage) {
                call->Answer(usage.status(),
                             [&] { FillUsagePage(*usage, after, page_size, *response); });
              },
              call->Overseer(gate(), *context));
          return absl::OkStatus();
        });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeUsageService(Broker broker, Gate& gate) {
  return std::make_unique<UsageService>(std::move(broker), gate);
}

}  // namespace devbroker::server

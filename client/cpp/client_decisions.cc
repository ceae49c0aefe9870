// Client's selections and decisions.

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "client/cpp/connection.h"
#include "client/cpp/messages.h"
#include "devbroker/client.h"

namespace devbroker {
namespace {

using DecisionList = google::protobuf::RepeatedPtrField<v1::Decision>;

std::vector<v1::Decision> Take(DecisionList& decisions) {
  return {std::make_move_iterator(decisions.begin()), std::make_move_iterator(decisions.end())};
}

// Gives at least one decision.
absl::StatusOr<std::vector<v1::Decision>> Decide(const internal::Connection& connection,
                                                 v1::SelectDeviceRequest request,
                                                 const std::vector<Part>& parts) {
  for (const Part& part : parts) {
    ASSIGN_OR_RETURN(*request.add_parts(), internal::ToMessage(part));
  }
  ASSIGN_OR_RETURN(v1::SelectDeviceResponse response, connection.Call(request));
  if (response.decisions().empty()) return absl::InternalError("the daemon gave no decision");
  return Take(*response.mutable_decisions());
}

absl::Status CheckFilter(const v1::DecisionFilter& filter) {
  RETURN_IF_ERROR(internal::CheckUtf8("the owner", filter.owner()));
  RETURN_IF_ERROR(internal::CheckUtf8("the device", filter.device()));
  return internal::CheckUtf8("the lease id", filter.lease_id());
}

}  // namespace

absl::StatusOr<v1::Decision> Client::Select(const Part& part) const {
  ASSIGN_OR_RETURN(std::vector<v1::Decision> decisions, SelectParts({part}));
  return std::move(decisions.front());
}

absl::StatusOr<std::vector<v1::Decision>> Client::SelectParts(
    const std::vector<Part>& parts) const {
  return Decide(*connection_, {}, parts);
}

absl::StatusOr<v1::Decision> Client::SelectInContext(const Part& part, const Target& queue) const {
  ASSIGN_OR_RETURN(const Target resolved, Resolve(queue));
  ASSIGN_OR_RETURN(const v1::Queue named, internal::RequireQueue(resolved, "a context"));
  v1::SelectDeviceRequest request;
  request.mutable_context()->set_lease_id(named.lease_id());
  request.mutable_context()->set_partition(named.partition());
  request.mutable_context()->set_context_id(named.context_id());
  ASSIGN_OR_RETURN(std::vector<v1::Decision> decisions,
                   Decide(*connection_, std::move(request), {part}));
  return std::move(decisions.front());
}

absl::StatusOr<v1::Decision> Client::SelectInContext(const Part& part,
                                                     const Context& context) const {
  if (!context.valid()) return internal::NoContext();
  return SelectInContext(part, context.queues().front());
}

absl::StatusOr<v1::Decision> Client::GetDecision(uint64_t id) const {
  v1::GetDecisionRequest request;
  request.set_id(id);
  ASSIGN_OR_RETURN(v1::GetDecisionResponse response, connection_->Call(request));
  return std::move(*response.mutable_decision());
}

absl::StatusOr<std::vector<v1::Decision>> Client::Decisions(const v1::DecisionFilter& filter,
                                                            size_t limit) const {
  ASSIGN_OR_RETURN(v1::ListDecisionsResponse page, DecisionPage(filter, limit));
  return Take(*page.mutable_decisions());
}

absl::StatusOr<v1::ListDecisionsResponse> Client::DecisionPage(
    const v1::DecisionFilter& filter, size_t limit, const std::string& page_token) const {
  RETURN_IF_ERROR(CheckFilter(filter));
  RETURN_IF_ERROR(internal::CheckUtf8("the page token", page_token));
  v1::ListDecisionsRequest request;
  *request.mutable_filter() = filter;
  v1::ListDecisionsResponse whole;
  whole.set_next_page_token(page_token);
  size_t page_size = internal::kLargestPage;
  for (size_t taken = 0; taken < limit; taken = whole.decisions_size()) {
    page_size = std::min(page_size, limit - taken);
    request.set_page_size(page_size);
    request.set_page_token(whole.next_page_token());
    absl::StatusOr<v1::ListDecisionsResponse> page = connection_->Call(request);
    // A decision names every device, so a page from a large inventory can outgrow a message.
    if (absl::IsResourceExhausted(page.status()) && ReasonOf(page.status()).empty() &&
        page_size > 1) {
      page_size /= 2;
      continue;
    }
    RETURN_IF_ERROR(page.status());
    for (v1::Decision& decision : *page->mutable_decisions()) {
      *whole.add_decisions() = std::move(decision);
    }
    whole.set_next_page_token(page->next_page_token());
    if (page->next_page_token().empty()) break;
  }
  return whole;
}

absl::StatusOr<DecisionWatch> Client::WatchDecisions(const v1::DecisionFilter& filter,
                                                     const WatchOptions& options) const {
  RETURN_IF_ERROR(CheckFilter(filter));
  return DecisionWatch::Start(connection_, filter, options);
}

}  // namespace devbroker

#ifndef DEVBROKER_CLIENT_CPP_PAGES_H_
#define DEVBROKER_CLIENT_CPP_PAGES_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "client/cpp/connection.h"

namespace devbroker::internal {

// Gathers the field `items` from every page of a listing, or the first `limit` of them.
template <typename Request, typename Response, typename Item>
absl::StatusOr<std::vector<Item>> AllPages(
    const Connection& connection, Request request,
    google::protobuf::RepeatedPtrField<Item>* (Response::*items)(), size_t limit = SIZE_MAX) {
  std::vector<Item> all;
  do {
    ASSIGN_OR_RETURN(Response page, connection.Call(request));
    for (Item& item : *(page.*items)()) all.push_back(std::move(item));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && all.size() < limit);
  if (all.size() > limit) all.resize(limit);
  return all;
}

}  // namespace devbroker::internal

#endif  // DEVBROKER_CLIENT_CPP_PAGES_H_

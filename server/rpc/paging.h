// What the calls that list have in common. A page token is the key of the last item that was sent.

#ifndef DEVBROKER_SERVER_RPC_PAGING_H_
#define DEVBROKER_SERVER_RPC_PAGING_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/text.h"
#include "server/rpc/to_api.h"

namespace devbroker::server {

// How many items to fetch for a page: one more than it holds, which shows whether more follow.
inline uint32_t ItemsToFetch(uint32_t page_size) {
  return (page_size == 0 ? 100 : std::min(page_size, 1000U)) + 1;
}

// `first` for an empty token.
inline absl::StatusOr<int64_t> NumberInToken(const std::string& token, int64_t first) {
  int64_t number = first;
  if (token.empty() || (absl::SimpleAtoi(token, &number) && number > 0)) return number;
  return Error(reason::kBadRequest, Quote(token), " is not a page token of this call");
}

// Adds a page of `items` to `field`, cut short if it would near gRPC's message limit. Returns the
// next page's token.
template <typename Item, typename Field, typename KeyOf>
std::string FillPage(const std::vector<Item>& items, uint32_t page_size, Field& field,
                     KeyOf key_of) {
  constexpr size_t kEnoughBytes = size_t{2} << 20;
  size_t bytes = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i + 1 == ItemsToFetch(page_size) || bytes > kEnoughBytes)
      return absl::StrCat(key_of(items[i - 1]));
    bytes += (*field.Add() = ToApi(items[i])).ByteSizeLong();
  }
  return "";
}

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_RPC_PAGING_H_

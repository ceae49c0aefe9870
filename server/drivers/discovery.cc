#include "server/drivers/discovery.h"

#include <algorithm>
#include <future>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/text.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/drivers/short_run.h"

namespace devbroker::server {
namespace {

// Keeps sums of budgets, and the state database's signed integers, from overflowing.
constexpr uint64_t kMaxMemoryBytes = uint64_t{1} << 52;

// The names of backups and of package managers' leftovers have other characters.
bool IsBackendName(absl::string_view name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == absl::string_view::npos;
}

void RecordFailure(const absl::Status& status, DriverListing& driver) {
  const std::string library = DetailsOf(status)["missing_library"];
  driver.state = library.empty() ? DriverState::kFailed : DriverState::kAbsent;
  driver.reason = library.empty() ? std::string(status.message())
                                  : absl::StrCat("its library ", library, " is not installed");
}

void RecordDevices(const wire::Listed& listed, DriverListing& driver) {
  driver.answered = true;
  driver.runtime_version = listed.runtime_version();
  driver.unreadable.assign(listed.unreadable().begin(), listed.unreadable().end());
  for (const wire::Device& device : listed.devices()) {
    absl::StatusOr<hal::DeviceInfo> info = host::FromWire(device);
    if (!info.ok()) {
      driver.unreadable.emplace_back(info.status().message());
    } else if (info->memory_bytes > kMaxMemoryBytes) {
      driver.unreadable.push_back(
          absl::StrCat(info->hardware_id, " claims an impossible memory size"));
    } else if (std::ranges::count(driver.devices, info->hardware_id,
                                  &hal::DeviceInfo::hardware_id) > 0) {
      driver.unreadable.push_back(absl::StrCat("two devices have the id ", info->hardware_id));
    } else {
      driver.devices.push_back(*std::move(info));
    }
  }
  if (!driver.devices.empty()) {
    driver.state = DriverState::kAvailable;
  } else if (!driver.unreadable.empty()) {
    driver.reason = absl::StrCat("no device is readable: ", absl::StrJoin(driver.unreadable, "; "));
  } else {
    driver.state = DriverState::kAbsent;
    driver.reason = listed.absence().empty() ? "it found no device" : listed.absence();
  }
}

DriverListing ListDriver(DriverListing driver, absl::Duration timeout) {
  wire::Request request;
  request.mutable_list();
  const absl::StatusOr<wire::Reply> reply = RunOnce(driver, request, "list its devices", timeout);
  if (reply.ok()) {
    RecordDevices(reply->listed(), driver);
  } else {
    RecordFailure(reply.status(), driver);
  }
  return driver;
}

}  // namespace

bool SameDescription(const hal::DeviceInfo& a, const hal::DeviceInfo& b) {
  return google::protobuf::util::MessageDifferencer::Equals(host::ToWire(a), host::ToWire(b));
}

absl::StatusOr<std::vector<DriverListing>> DiscoverDrivers(const std::filesystem::path& folder,
                                                           absl::Duration timeout) {
  std::error_code error;
  std::vector<std::future<DriverListing>> runs;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string file = entry.path().filename().string();
    absl::string_view backend = file;
    if (!absl::ConsumePrefix(&backend, "devbroker-driver-") || !IsBackendName(backend)) continue;
    runs.push_back(std::async(std::launch::async, ListDriver,
                              DriverListing{std::string(backend), entry.path()}, timeout));
  }
  if (error) {
    return Error(reason::kBadRequest, "can't read the driver folder ", Quote(folder.string()), ": ",
                 error.message());
  }
  std::vector<DriverListing> drivers;
  drivers.reserve(runs.size());
  for (std::future<DriverListing>& run : runs) drivers.push_back(run.get());
  return drivers;
}

}  // namespace devbroker::server

// `lease` and its subcommands.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

using LeaseCall = absl::StatusOr<v1::Lease> (Client::*)(const std::string&) const;

absl::StatusOr<std::string> NamedLease(const Arguments& arguments) {
  if (arguments.lease_id) return *arguments.lease_id;
  if (std::optional<std::string> id = DefaultLeaseId()) return *std::move(id);
  return Error(reason::kBadRequest, "no lease is named; give its id, or set DEVBROKER_LEASE");
}

std::string LabelsOf(const v1::Lease& lease) {
  const std::map<std::string, std::string> sorted(lease.labels().begin(), lease.labels().end());
  return absl::StrJoin(sorted, ",", absl::PairFormatter("="));
}

std::string TimeLeft(const v1::Lease& lease) {
  return FormatRoughly(ToTime(lease.expire_time()) - absl::Now());
}

std::string LeaseDetails(const v1::Lease& lease) {
  Table fields;
  fields.AddField("Lease", lease.id());
  fields.AddField("Owner", lease.owner());
  fields.AddField("State",
                  lease.end_reason() == v1::END_REASON_UNSPECIFIED
                      ? Word(lease.state())
                      : absl::StrCat(Word(lease.state()), " (", Word(lease.end_reason()), ")"));
  fields.AddField("Devices", lease.simulated() ? "simulated, so jobs are dry runs" : "");
  fields.AddField("Fencing token", absl::StrCat(lease.fencing_token()));
  fields.AddField("Labels", LabelsOf(lease));
  fields.AddField("Created", FormatTime(lease.create_time()));
  fields.AddField("TTL", FormatRoughly(ToDuration(lease.ttl())));
  if (lease.state() == v1::LEASE_STATE_ACTIVE) {
    fields.AddField("Ends", absl::StrCat(FormatTime(lease.expire_time()), " (in ", TimeLeft(lease),
                                         "), unless it is renewed"));
  } else if (lease.has_end_time()) {
    fields.AddField("Ended", FormatTime(lease.end_time()));
  }
  Table partitions;
  partitions.Add(
      {"DEVICE", "UNITS", "MEMORY", "COMPUTE ISOLATION", "MEMORY ISOLATION", "DECISION"});
  for (const v1::Partition& partition : lease.partitions()) {
    partitions.Add({partition.device(), FormatUnits(partition.units()),
                    FormatBytes(partition.memory_bytes()), Word(partition.isolation().compute()),
                    Word(partition.isolation().memory()), absl::StrCat(partition.decision_id())});
  }
  return absl::StrCat(fields.Text(), "\n", partitions.Text("  "));
}

// A row for each partition.
std::string LeaseTable(const std::vector<v1::Lease>& leases) {
  Table table;
  table.Add({"LEASE", "OWNER", "DEVICE", "UNITS", "MEMORY", "ENDS IN", "LABELS"});
  for (const v1::Lease& lease : leases) {
    for (const v1::Partition& partition : lease.partitions()) {
      table.Add({lease.id(), lease.owner(),
                 partition.device() + (lease.simulated() ? " (simulated)" : ""),
                 FormatUnits(partition.units()), FormatBytes(partition.memory_bytes()),
                 TimeLeft(lease), LabelsOf(lease)});
    }
  }
  return table.Text();
}

absl::Status PrintLease(const v1::Lease& lease, const Arguments& arguments, Console& console) {
  return console.Print(arguments.json ? Json::Of(lease).Text() : LeaseDetails(lease));
}

absl::Status CallAndPrint(LeaseCall call, const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const std::string id, NamedLease(arguments));
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments.server));
  ASSIGN_OR_RETURN(const v1::Lease lease, (client.*call)(id));
  return PrintLease(lease, arguments, console);
}

absl::Status EndLease(LeaseCall call, absl::string_view verb, const Arguments& arguments,
                      Console& console) {
  ASSIGN_OR_RETURN(const std::string id, NamedLease(arguments));
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments.server));
  ASSIGN_OR_RETURN(const v1::Lease lease, (client.*call)(id));
  if (!arguments.json) return console.Print(absl::StrCat(verb, " lease ", Printable(id), ".\n"));
  ASSIGN_OR_RETURN(const std::vector<v1::Lease> active, client.Leases());
  return console.Print(
      Json::Object().Set("lease", Json::Of(lease)).Set("leases", Json::ArrayOf(active)).Text());
}

// The daemon may have granted the lease before the connection broke.
absl::Status WithRetryAdvice(const absl::Status& failure) {
  const std::map<std::string, std::string> details = DetailsOf(failure);
  const auto id = details.find("request_id");
  if (!absl::IsUnavailable(failure) || id == details.end()) return failure;
  const std::string name = ReasonOf(failure);
  return MakeError({name, failure.code()},
                   absl::StrCat(failure.message(), "; it is safe to try again with --request-id ",
                                Quote(id->second)),
                   details);
}

}  // namespace

absl::Status RunLeaseAcquire(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments.server));
  const absl::StatusOr<v1::Lease> lease =
      client.AcquireDetached(PartsOf(arguments), arguments.lease_options);
  if (!lease.ok()) return WithRetryAdvice(lease.status());
  absl::Status printed = PrintLease(*lease, arguments, console);
  // With neither the lease's id nor a request id, the caller could never use or release it.
  if (!printed.ok() && arguments.lease_options.request_id.empty()) {
    client.ReleaseLease(lease->id()).IgnoreError();
  }
  return printed;
}

absl::Status RunLeaseShow(const Arguments& arguments, Console& console) {
  return CallAndPrint(&Client::GetLease, arguments, console);
}

absl::Status RunLeaseRenew(const Arguments& arguments, Console& console) {
  return CallAndPrint(&Client::RenewLease, arguments, console);
}

absl::Status RunLeaseList(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments.server));
  ASSIGN_OR_RETURN(const std::vector<v1::Lease> leases, client.Leases());
  if (arguments.json)
    return console.Print(Json::Object().Set("leases", Json::ArrayOf(leases)).Text());
  return console.Print(leases.empty() ? "No active leases.\n" : LeaseTable(leases));
}

absl::Status RunLeaseRelease(const Arguments& arguments, Console& console) {
  return EndLease(&Client::ReleaseLease, "Released", arguments, console);
}

absl::Status RunLeaseRevoke(const Arguments& arguments, Console& console) {
  return EndLease(&Client::RevokeLease, "Revoked", arguments, console);
}

}  // namespace devbroker::cli

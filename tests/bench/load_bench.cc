// Holds 10,000 leases from 1,000 clients, each with its own token and connection, on a real daemon
// with simulated devices. Fails if a lease is lost, or if the daemon's memory does not stay flat.
//
// usage: load_bench [MINUTES]

#include <grpcpp/create_channel.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "devbroker/v1/decision.grpc.pb.h"
#include "devbroker/v1/lease.grpc.pb.h"
#include "devbroker/v1/token.grpc.pb.h"
#include "tests/e2e/daemon_process.h"

namespace devbroker {
namespace {

constexpr size_t kClients = 1000;
constexpr size_t kLeasesEach = 10;
constexpr int kDevices = 80;  // Of 128 units.
constexpr int kTtlSeconds = 30;
// In each round, every client renews its leases and replaces the oldest.
constexpr absl::Duration kRound = absl::Seconds(kTtlSeconds / 3);
constexpr size_t kRoundsInAMinute = 6;
constexpr size_t kThreads = 20;
static_assert(kClients % kThreads == 0, "each client belongs to one thread");
constexpr int kFlooders = 4;
constexpr double kFlat = 1.05;

[[noreturn]] void Fail(absl::string_view why) {
  absl::FPrintF(stderr, "load_bench: %s\n", why);
  std::exit(1);
}

class Visitor {
 public:
  Visitor(const std::filesystem::path& socket, std::string secret) : secret_(std::move(secret)) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    channel_ = grpc::CreateCustomChannel("unix:" + socket.string(),
                                         grpc::InsecureChannelCredentials(), arguments);
  }

  template <typename Stub, typename Request, typename Response>
  grpc::Status Try(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                   const Request& request, Response& response) const {
    grpc::ClientContext context;
    context.AddMetadata("authorization", "Bearer " + secret_);
    return (Stub(channel_).*method)(&context, request, &response);
  }

  template <typename Stub, typename Request, typename Response>
  Response Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                const Request& request) const {
    Response response;
    const grpc::Status status = Try(method, request, response);
    if (!status.ok()) Fail(absl::StrCat(request.GetTypeName(), ": ", status.error_message()));
    return response;
  }

  Visitor Invite(const DaemonProcess& daemon, const std::string& owner) const {
    v1::CreateTokenRequest request;
    request.mutable_token()->set_owner(owner);
    return {daemon.token_socket(), Call(&v1::TokenService::Stub::CreateToken, request).secret()};
  }

  void Acquire() {
    v1::AcquireLeaseRequest request;
    request.add_parts()->set_units(1);
    request.mutable_ttl()->set_seconds(kTtlSeconds);
    leases_.push_back(Call(&v1::LeaseService::Stub::AcquireLease, request).lease().id());
  }

  void ReplaceOldest() {
    v1::ReleaseLeaseRequest request;
    request.set_lease_id(leases_.front());
    Call(&v1::LeaseService::Stub::ReleaseLease, request);
    leases_.erase(leases_.begin());
    Acquire();
  }

  void Renew(std::vector<absl::Duration>& times) const {
    for (const std::string& id : leases_) {
      v1::RenewLeaseRequest request;
      request.set_lease_id(id);
      const absl::Time start = absl::Now();
      Call(&v1::LeaseService::Stub::RenewLease, request);
      times.push_back(absl::Now() - start);
    }
  }

 private:
  std::string secret_;
  std::shared_ptr<grpc::Channel> channel_;
  std::vector<std::string> leases_;
};

double ResidentMib(const DaemonProcess& daemon) {
  std::ifstream status(absl::StrCat("/proc/", daemon.pid(), "/status"));
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmRSS:") status >> kib;
  }
  return kib / 1024;
}

// Returns how long each renewal took. With one thread, slow answers would add up until the
// benchmark itself missed a renewal.
std::vector<absl::Duration> RunMinute(std::vector<Visitor>& clients) {
  std::vector<std::vector<absl::Duration>> times(kThreads);
  const absl::Time start = absl::Now();
  std::vector<std::jthread> threads(kThreads);
  for (size_t own = 0; own < kThreads; ++own) {
    threads[own] = std::jthread([&, own] {
      for (size_t turn = own; turn < kRoundsInAMinute * kClients; turn += kThreads) {
        absl::SleepFor(start + kRound * turn / kClients - absl::Now());
        clients[turn % kClients].Renew(times[own]);
        clients[turn % kClients].ReplaceOldest();
      }
    });
  }
  threads.clear();
  std::vector<absl::Duration> all;
  for (const auto& some : times) all.insert(all.end(), some.begin(), some.end());
  return all;
}

void Report(const std::string& name, double mib, std::vector<absl::Duration> times) {
  std::ranges::sort(times);
  const auto micros = [&](size_t percent) {
    return absl::ToInt64Microseconds(times[(times.size() - 1) * percent / 100]);
  };
  absl::PrintF("%-22s %6.1f MiB   %d renewals: p50 %d us, p99 %d us, worst %d us\n", name, mib,
               times.size(), micros(50), micros(99), micros(100));
  std::fflush(stdout);
}

// One user asks for costly selections as fast as it can, and ignores every refusal.
void RunFlood(const DaemonProcess& daemon, const Visitor& flooder, std::vector<Visitor>& clients) {
  v1::SelectDeviceRequest request;
  for (int i = 0; i < 16; ++i) request.add_parts()->set_units(1);
  std::atomic<size_t> served = 0;
  std::atomic<size_t> refused = 0;
  std::vector<std::jthread> threads(kFlooders);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      for (v1::SelectDeviceResponse response; !stop.stop_requested();) {
        ++(flooder.Try(&v1::DecisionService::Stub::SelectDevice, request, response).ok() ? served
                                                                                         : refused);
      }
    });
  }
  std::vector<absl::Duration> times = RunMinute(clients);
  threads.clear();
  Report("beside a flood", ResidentMib(daemon), std::move(times));
  absl::PrintF("of the flood's calls, %d were served and %d refused\n", served.load(),
               refused.load());
}

void Start(DaemonProcess& daemon) {
  std::string machine = "devices:\n";
  for (int i = 0; i < kDevices; ++i) {
    absl::StrAppend(&machine, "  - {id: gpu", i, ", backend: cuda, type: gpu, units: 128}\n");
  }
  daemon.SetFile("--simulate", machine);
  daemon.SetFile("--config", "log: {trace: off}");
  if (!daemon.Start().ok()) Fail(daemon.Log());
}

void Run(int minutes) {
  static DaemonProcess daemon;  // So that Fail() stops it too.
  Start(daemon);
  const Visitor admin(daemon.socket(), "");
  const double idle = ResidentMib(daemon);
  absl::PrintF("%-22s %6.1f MiB\n", "idle", idle);

  std::vector<Visitor> clients;
  std::vector<double> costs;
  std::vector<absl::Duration> unused;
  while (clients.size() < kClients) {
    clients.push_back(admin.Invite(daemon, absl::StrCat("user", clients.size())));
    for (size_t i = 0; i < kLeasesEach; ++i) clients.back().Acquire();
    if (clients.size() % (kClients / 10) != 0) continue;
    for (const Visitor& client : clients) client.Renew(unused);
    costs.push_back(ResidentMib(daemon) - idle);
  }
  absl::PrintF("%-22s %6.1f MiB more\n", "100 clients' leases", costs.front());
  absl::PrintF("%-22s %6.1f MiB more\n", "1,000 clients' leases", costs.back());

  std::vector<double> sizes;
  for (int minute = 1; minute <= minutes; ++minute) {
    std::vector<absl::Duration> times = RunMinute(clients);
    sizes.push_back(ResidentMib(daemon));
    Report(absl::StrCat("minute ", minute), sizes.back(), std::move(times));
  }
  RunFlood(daemon, admin.Invite(daemon, "flooder"), clients);

  absl::PrintF("no lease was lost\n");
  if (costs.back() > 10 * costs.front()) Fail("ten times the leases cost over ten times as much");
  // By the third minute, the daemon has as many ended leases as it remembers.
  if (sizes.size() > 3 && sizes.back() > kFlat * sizes[2]) Fail("the memory is not flat");
}

}  // namespace
}  // namespace devbroker

int main(int argc, char** argv) {
  int minutes = 10;
  if (argc > 2 || (argc == 2 && (!absl::SimpleAtoi(argv[1], &minutes) || minutes < 1))) {
    devbroker::Fail("its one argument is a number of minutes");
  }
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  devbroker::Run(minutes);
}

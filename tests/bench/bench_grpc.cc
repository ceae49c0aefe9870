// Times plain gRPC calls for tools/bench.py, and prints the seconds of each.
//
//   bench_grpc serve ADDRESS                  a server that does nothing, until it is killed
//   bench_grpc empty ADDRESS RUNS             these three call that server
//   bench_grpc upload ADDRESS BYTES RUNS
//   bench_grpc download ADDRESS BYTES RUNS
//   bench_grpc grant ADDRESS devbroker|etcd RUNS
//   bench_grpc churn ADDRESS devbroker|etcd CLIENTS PAIRS   prints one time: of all, for each pair

#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "devbroker/v1/buffer.grpc.pb.h"
#include "devbroker/v1/lease.grpc.pb.h"
#include "devbroker/v1/version.grpc.pb.h"
#include "peers/etcd.grpc.pb.h"
#include "tests/bench/timing.h"

namespace devbroker {
namespace {

using Channel = std::shared_ptr<grpc::Channel>;

constexpr size_t kChunkBytes = size_t{1} << 20;
constexpr int kTtlSeconds = 60;

class EmptyService final : public v1::VersionService::Service {
  grpc::Status GetVersion(grpc::ServerContext* /*context*/,
                          const v1::GetVersionRequest* /*request*/,
                          v1::GetVersionResponse* /*response*/) override {
    return grpc::Status::OK;
  }
};

// It drops what comes, and sends one chunk again and again. A buffer's id is its size.
class BareStreams final : public v1::BufferService::Service {
  grpc::Status UploadBuffer(grpc::ServerContext* /*context*/,
                            grpc::ServerReader<v1::UploadBufferRequest>* stream,
                            v1::UploadBufferResponse* /*response*/) override {
    for (v1::UploadBufferRequest request; stream->Read(&request);) {
    }
    return grpc::Status::OK;
  }

  grpc::Status DownloadBuffer(grpc::ServerContext* /*context*/,
                              const v1::DownloadBufferRequest* request,
                              grpc::ServerWriter<v1::DownloadBufferResponse>* stream) override {
    v1::DownloadBufferResponse response;
    response.set_chunk(std::string(kChunkBytes, 1));
    for (uint64_t left = Number(request->buffer_id()) / kChunkBytes; left > 0; --left) {
      stream->Write(response);
    }
    return grpc::Status::OK;
  }
};

void Serve(const std::string& address) {
  EmptyService empty;
  BareStreams streams;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  const auto server = builder.RegisterService(&empty).RegisterService(&streams).BuildAndStart();
  if (server == nullptr) Fail("can't listen on " + address);
  std::cout << "serving\n" << std::flush;
  server->Wait();
}

// Each has a connection of its own.
Channel Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

void Check(const grpc::Status& status) {
  if (!status.ok()) Fail(status.error_message());
}

template <typename Stub, typename Request, typename Response>
Response Call(Stub& stub,
              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
              const Request& request) {
  grpc::ClientContext context;
  Response response;
  Check((stub.*method)(&context, request, &response));
  return response;
}

void Upload(v1::BufferService::Stub& stub, const std::string& data) {
  grpc::ClientContext context;
  v1::UploadBufferResponse response;
  const auto stream = stub.UploadBuffer(&context, &response);
  v1::UploadBufferRequest request;
  for (size_t at = 0; at < data.size(); at += kChunkBytes) {
    request.mutable_chunk()->assign(data, at, kChunkBytes);
    stream->Write(request);
  }
  stream->WritesDone();
  Check(stream->Finish());
}

void Download(v1::BufferService::Stub& stub, const std::string& bytes) {
  grpc::ClientContext context;
  v1::DownloadBufferRequest request;
  request.set_buffer_id(bytes);
  const auto stream = stub.DownloadBuffer(&context, request);
  for (v1::DownloadBufferResponse response; stream->Read(&response);) {
  }
  Check(stream->Finish());
}

// Takes a lease and gives it back. Returns the time of the taking.
using Pair = std::function<double()>;

Pair BrokerPair(const Channel& channel) {
  using Stub = v1::LeaseService::Stub;
  return [stub = std::make_shared<Stub>(channel)] {
    v1::AcquireLeaseRequest acquire;
    acquire.add_parts()->set_units(1);
    acquire.mutable_ttl()->set_seconds(kTtlSeconds);
    v1::ReleaseLeaseRequest release;
    const double seconds = SecondsFor(
        [&] { release.set_lease_id(Call(*stub, &Stub::AcquireLease, acquire).lease().id()); });
    Call(*stub, &Stub::ReleaseLease, release);
    return seconds;
  };
}

Pair EtcdPair(const Channel& channel) {
  using Stub = etcdserverpb::Lease::Stub;
  return [stub = std::make_shared<Stub>(channel)] {
    etcdserverpb::LeaseGrantRequest grant;
    grant.set_ttl(kTtlSeconds);
    etcdserverpb::LeaseRevokeRequest revoke;
    const double seconds =
        SecondsFor([&] { revoke.set_id(Call(*stub, &Stub::LeaseGrant, grant).id()); });
    Call(*stub, &Stub::LeaseRevoke, revoke);
    return seconds;
  };
}

Pair PairAt(const std::string& address, const std::string& kind) {
  return kind == "etcd" ? EtcdPair(Connect(address)) : BrokerPair(Connect(address));
}

double Churn(const std::vector<Pair>& clients, uint64_t pairs_each) {
  const double seconds = SecondsFor([&] {
    std::vector<std::jthread> threads;
    threads.reserve(clients.size());
    for (const Pair& pair : clients) {
      threads.emplace_back([&pair, pairs_each] {
        for (uint64_t i = 0; i < pairs_each; ++i) pair();
      });
    }
  });
  return seconds / static_cast<double>(clients.size() * pairs_each);
}

void Run(const std::vector<std::string>& words) {
  if (words.size() < 2) Fail("too few arguments");
  const std::string& mode = words[0];
  const std::string& address = words[1];
  if (mode == "serve") return Serve(address);
  const uint64_t runs = Number(words.back());
  if (mode == "grant") return PrintSamples(runs, PairAt(address, words[2]));
  if (mode == "churn" && words.size() == 5) {
    std::vector<Pair> clients(Number(words[3]));
    for (Pair& pair : clients) pair = PairAt(address, words[2]);
    return PrintSamples(1, [&] { return Churn(clients, runs); });
  }
  v1::VersionService::Stub version(Connect(address));
  v1::BufferService::Stub buffers(Connect(address));
  const std::string data(mode == "upload" ? Number(words[2]) : 0, 1);
  std::function<void()> work;
  if (mode == "upload") work = [&] { Upload(buffers, data); };
  if (mode == "download") work = [&] { Download(buffers, words[2]); };
  if (mode == "empty") work = [&] { Call(version, &v1::VersionService::Stub::GetVersion, {}); };
  if (!work) Fail("unknown mode " + mode);
  PrintSamples(runs, [&] { return SecondsFor(work); });
}

}  // namespace
}  // namespace devbroker

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in the daemon.
  devbroker::Run({argv + 1, argv + argc});
}

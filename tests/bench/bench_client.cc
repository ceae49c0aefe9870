// Times nonzero on a resident buffer for tools/bench.py, which sends it commands.
//
//   bench_client ADDRESS DEVICE
//
// It leases the whole device, and answers each command on standard input with one line:
//
//   load DATA_TYPE ELEMENTS      followed by the data; answers "loaded"
//   run TIMES DIMENSION...       answers "COUNT WALL_NS DEVICE_NS" for each run, joined by commas

#include <chrono>
#include <cstdint>
#include <iostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "devbroker/client.h"
#include "google/protobuf/util/time_util.h"

namespace devbroker {
namespace {

class Bench {
 public:
  Bench(Client client, Lease lease) : client_(std::move(client)), lease_(std::move(lease)) {}

  absl::StatusOr<std::string> Execute(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    if (command == "load") return Load(words);
    if (command == "run") return Run(words);
    return absl::InvalidArgumentError(absl::StrCat("unknown command: ", line));
  }

 private:
  absl::StatusOr<std::string> Load(std::istream& words) {
    std::string name;
    uint64_t elements = 0;
    v1::DataType type = v1::DATA_TYPE_UNSPECIFIED;
    if (!(words >> name >> elements) || !v1::DataType_Parse(name, &type)) {
      return absl::InvalidArgumentError("load takes a data type, and a number of elements");
    }
    RETURN_IF_ERROR(input_.Free());
    const HostTensor tensor(MakeSpec(type, {elements}), SourceOf(std::cin));
    ASSIGN_OR_RETURN(input_, client_.Upload(tensor, lease_));
    return "loaded";
  }

  absl::StatusOr<std::string> Run(std::istream& words) {
    int times = 0;
    words >> times;
    Shape shape;
    for (uint64_t dimension = 0; words >> dimension;) shape.push_back(dimension);
    const Input input = input_.Window(0, shape);
    const NonzeroOptions options{.target = lease_, .output = Output::kBuffer};

    std::vector<std::string> samples;
    for (int i = 0; i < times; ++i) {
      const auto start = std::chrono::steady_clock::now();
      ASSIGN_OR_RETURN(NonzeroResult result, client_.Nonzero(input, options));
      const std::chrono::nanoseconds wall = std::chrono::steady_clock::now() - start;
      RETURN_IF_ERROR(result.buffer.Free());
      samples.push_back(absl::StrCat(
          result.count(), " ", wall.count(), " ",
          google::protobuf::util::TimeUtil::DurationToNanoseconds(result.job.device_time())));
    }
    return absl::StrJoin(samples, ",");
  }

  Client client_;
  Lease lease_;
  Buffer input_;
};

absl::Status Serve(const std::string& address, const std::string& device) {
  ASSIGN_OR_RETURN(Client client, Client::Connect(address));
  ASSIGN_OR_RETURN(Lease lease, client.Acquire({.device = device}));
  Bench bench(std::move(client), std::move(lease));
  for (std::string line; std::getline(std::cin, line);) {
    ASSIGN_OR_RETURN(const std::string answer, bench.Execute(line));
    std::cout << answer << '\n' << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace devbroker

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: bench_client ADDRESS DEVICE\n";
    return 2;
  }
  std::ios::sync_with_stdio(false);
  const absl::Status status = devbroker::Serve(argv[1], argv[2]);
  if (!status.ok()) std::cerr << "bench_client: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

#include "tests/conformance/service_fixture.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "backends/host/service.h"

namespace devbroker::conformance {
namespace {

wire::Copy CopyOf(uint64_t buffer, const Segment& segment) {
  wire::Copy copy;
  copy.set_buffer(buffer);
  copy.set_segment(segment.id);
  copy.set_bytes(segment.memory.size());
  return copy;
}

}  // namespace

wire::Request WriteOf(uint64_t buffer, const Segment& from) {
  wire::Request request;
  *request.mutable_write_buffer() = CopyOf(buffer, from);
  return request;
}

wire::Request ReadOf(uint64_t buffer, const Segment& to) {
  wire::Request request;
  *request.mutable_read_buffer() = CopyOf(buffer, to);
  return request;
}

wire::Request AddOf(uint64_t buffer, hal::Range elements, int32_t value) {
  wire::Request request;
  wire::AddScalar& job = *request.mutable_add_scalar();
  job.set_buffer(buffer);
  job.set_first(elements.first);
  job.set_elements(elements.count);
  job.set_value(value);
  return request;
}

wire::Request NonzeroOf(const Segment& input) {
  wire::Request request = NonzeroOf(0, input.memory.size());
  request.mutable_nonzero()->set_input_segment(input.id);
  return request;
}

wire::Request NonzeroOf(uint64_t buffer, uint64_t elements) {
  wire::Request request;
  wire::Nonzero& job = *request.mutable_nonzero();
  job.set_data_type(static_cast<uint32_t>(hal::DataType::kBool));
  job.add_shape(elements);
  job.set_elements(elements);
  job.set_input_buffer(buffer);
  return request;
}

wire::Request Into(const Segment& output, wire::Request nonzero) {
  nonzero.mutable_nonzero()->set_output_segment(output.id);
  nonzero.mutable_nonzero()->set_output_limit(output.memory.size());
  return nonzero;
}

wire::Request KeptAs(uint64_t buffer, uint64_t limit, wire::Request nonzero) {
  nonzero.mutable_nonzero()->set_output_buffer(buffer);
  nonzero.mutable_nonzero()->set_output_limit(limit);
  return nonzero;
}

absl::Status StatusOf(const wire::Reply& reply) {
  return reply.has_failure() ? host::FromWire(reply.failure()) : absl::OkStatus();
}

std::vector<std::string> TraceOf(const wire::Reply& reply) {
  std::vector<std::string> lines;
  for (const wire::Call& call : reply.calls()) {
    std::string& line = lines.emplace_back(
        absl::AsciiStrToLower(absl::StripPrefix(wire::Call::Kind_Name(call.kind()), "KIND_")));
    if (!call.kernel().empty()) absl::StrAppend(&line, " ", call.kernel());
    if (call.bytes() != 0) absl::StrAppend(&line, " ", call.bytes());
    if (call.repeats() != 1) absl::StrAppend(&line, " x", call.repeats());
  }
  return lines;
}

void ServiceFixture::SetUp() {
  DeviceTest::SetUp();
  if (IsSkipped() || HasFatalFailure()) return;
  std::array<int, 2> ends = {};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
  channel_ = std::make_unique<host::Channel>(UniqueFd(ends[0]));
  service_ = std::thread([this, end = ends[1]] {
    host::Channel channel((UniqueFd(end)));
    const std::unique_ptr<hal::Driver> metered = MakeMeteredDriver(device(), meter_);
    EXPECT_OK(host::Service(*metered, channel).Run());
  });
  ASSERT_OK(channel_->Send(host::HelloPacket()));
  ASSERT_OK(channel_->Receive().status());
  wire::Request request;
  request.mutable_open_device();
  ASSERT_OK(StatusOf(Call({}, request)));
}

void ServiceFixture::TearDown() {
  channel_.reset();
  if (service_.joinable()) service_.join();
  EXPECT_EQ(meter_.Read().bytes, 0U);
  DeviceTest::TearDown();
}

Segment ServiceFixture::NewSegment(uint64_t bytes) {
  const UniqueFd file(memfd_create("segment", MFD_CLOEXEC));
  EXPECT_EQ(ftruncate(file.get(), static_cast<off_t>(bytes)), 0);
  mappings_.push_back(Mapping::Create(file.get(), bytes).value());
  wire::Request request;
  request.mutable_map_segment()->set_segment(++last_id_);
  request.mutable_map_segment()->set_bytes(bytes);
  Notify(request, file.get());
  return {last_id_, mappings_.back().memory()};
}

uint64_t ServiceFixture::Open(uint32_t members, uint64_t budget_group) {
  const hal::UnitSet all = AllUnits();
  const std::vector<hal::UnitSet> choices = {{all.front()}, {all.back()}, all};
  wire::Request request;
  request.mutable_open_context()->set_budget_group(budget_group);
  for (uint32_t member = 0; member < members; ++member) {
    const hal::UnitSet& units = choices[member % choices.size()];
    request.mutable_open_context()->add_members()->mutable_units()->Add(units.begin(), units.end());
  }
  const uint64_t context = ++last_id_;
  EXPECT_OK(StatusOf(Call({context}, request)));
  return context;
}

void ServiceFixture::Close(uint64_t context) {
  wire::Request request;
  request.mutable_close_context();
  EXPECT_OK(StatusOf(Call({context}, request)));
}

void ServiceFixture::Free(uint64_t context, uint64_t buffer) {
  wire::Request request;
  request.set_context(context);
  request.set_free_buffer(buffer);
  Notify(request);
}

uint64_t ServiceFixture::Send(Place place, wire::Request request) {
  request.set_id(++last_id_);
  request.set_context(place.context);
  request.set_member(place.member);
  request.set_memory_limit(budget_);
  Notify(request);
  return request.id();
}

wire::Reply ServiceFixture::Await(uint64_t id) {
  while (!replies_.contains(id)) {
    const absl::StatusOr<Packet> packet = channel_->Receive();
    if (!packet.ok()) return host::ReplyWith(packet.status());
    wire::Reply reply;
    EXPECT_TRUE(reply.ParseFromString(std::string(packet->bytes)));
    replies_[reply.id()] = reply;
  }
  return replies_.extract(id).mapped();
}

void ServiceFixture::Notify(const wire::Request& request, int attachment) {
  EXPECT_OK(channel_->Send(request.SerializeAsString(), attachment));
}

}  // namespace devbroker::conformance

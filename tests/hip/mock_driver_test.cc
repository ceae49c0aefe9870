// The driver's own code over the mock runtime: listings, masks and errors.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "backends/hal/driver.h"
#include "base/error.h"
#include "tests/conformance/device_test.h"
#include "tests/hip/mock_runtime.h"

namespace devbroker::hip {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr char kId[] = "0000-c1-00.0";

class MockDriverTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(mock::LiveObjects(), 0U); }

  absl::StatusOr<hal::Listing> List() { return driver_->List(); }

  // Opens a device, and checks a nonzero on some of its units. The input is off a vector boundary,
  // so its edges go through the ballot.
  absl::Status RunOn(const hal::UnitSet& units, const std::string& id = kId, uint64_t rows = 200) {
    ASSIGN_OR_RETURN(const auto device, driver_->Open(id));
    ASSIGN_OR_RETURN(const auto context, device->CreateContext({units}));
    ASSIGN_OR_RETURN(const auto queue, context->CreateQueue(0));
    conformance::Harness harness(*context, *queue);
    RETURN_IF_ERROR(harness.Check(conformance::RandomInput(hal::DataType::kInt8, rows * 200, 0.5),
                                  {rows, 200}, {.offset = 3}));
    return queue->Finish().status();
  }

 private:
  const std::unique_ptr<hal::Driver> driver_ = hal::MakeDriver();
};

TEST_F(MockDriverTest, DescribesACard) {
  mock::Install({{.target = "gfx90a:sramecc+:xnack-", .unique_id = "0123456789abcdef"}});
  ASSERT_OK_AND_ASSIGN(const hal::Listing listing, List());
  EXPECT_EQ(listing.runtime_version, "HIP 6.3");
  ASSERT_THAT(listing.devices, SizeIs(1));
  const hal::DeviceInfo& info = listing.devices[0];
  EXPECT_EQ(info.hardware_id, kId);
  EXPECT_EQ(info.uuid, "30313233-3435-3637-3839-616263646566");
  EXPECT_EQ(info.name, "AMD gfx90a");
  EXPECT_EQ(info.compute_capability, "gfx90a");
  EXPECT_EQ(info.clock_mhz, 1700U);
  EXPECT_EQ(info.warp_size, 64U);
  EXPECT_TRUE(info.has_kernels);
  ASSERT_THAT(info.units, SizeIs(52));
  EXPECT_THAT(info.units[51].mask_indices, ElementsAre(102, 103));
}

TEST_F(MockDriverTest, CountsCusAndNotPairsOnRdna) {
  mock::Install({{.target = "gfx1030", .cus = 80}});
  ASSERT_OK_AND_ASSIGN(const hal::Listing listing, List());
  EXPECT_EQ(listing.devices.at(0).compute_units, 80U);
  EXPECT_EQ(listing.devices.at(0).uuid, "");
  EXPECT_THAT(listing.devices.at(0).units, SizeIs(40));
  ASSERT_OK(RunOn({0, 17, 39}));
  EXPECT_THAT(mock::LastLaunch().mask, ElementsAre(0x3, 0xc, 0xc000));
}

TEST_F(MockDriverTest, AUnitReachesEveryDie) {
  mock::Install({{.target = "gfx942:sramecc+:xnack-", .cus = 304, .dies = 8}});
  ASSERT_OK(RunOn({5}));
  EXPECT_THAT(mock::LastLaunch().mask, ElementsAre(0, 0xff00, 0, 0, 0, 0, 0, 0, 0, 0));
}

TEST_F(MockDriverTest, AWholeCardHasNoMask) {
  mock::Install({{.target = "gfx906", .cus = 5}});
  ASSERT_OK(RunOn({0, 1}));
  EXPECT_EQ(mock::LastLaunch().ordinal, 0);
  EXPECT_THAT(mock::LastLaunch().mask, IsEmpty());
}

TEST_F(MockDriverTest, ACardUnderAnotherMaskIsOneUnit) {
  mock::Install({{.target = "gfx90a"}});
  for (const char* variable : {"HSA_CU_MASK", "ROC_GLOBAL_CU_MASK"}) {
    setenv(variable, "0", /*replace=*/1);
    const absl::StatusOr<hal::Listing> listing = List();
    unsetenv(variable);
    ASSERT_OK(listing.status());
    EXPECT_THAT(listing->devices.at(0).units, SizeIs(1)) << variable;
  }
}

TEST_F(MockDriverTest, OpensTheCardThatIsNamed) {
  mock::Install({{.target = "gfx908"}, {.target = "gfx1100", .pci_address = "0001:03:00.0"}});
  ASSERT_OK(RunOn({1}, "0001-03-00.0"));
  EXPECT_EQ(mock::LastLaunch().ordinal, 1);
}

TEST_F(MockDriverTest, ACardWithoutAnImageIsListedButRefused) {
  mock::Install({{.target = "gfx803"}});
  ASSERT_OK_AND_ASSIGN(const hal::Listing listing, List());
  EXPECT_FALSE(listing.devices.at(0).has_kernels);
  const absl::Status refusal = RunOn({0});
  EXPECT_EQ(ReasonOf(refusal), reason::kNoKernels.name);
  EXPECT_THAT(std::string(refusal.message()),
              AllOf(HasSubstr("no kernels for gfx803"), HasSubstr("gfx90a")));
}

TEST_F(MockDriverTest, UnreadableCardsDoNotHideTheRest) {
  mock::Install({{.target = "gfx942"}, {.target = "gfx942"}, {.target = "gfx942"}});
  mock::FailNext("hipDeviceGetPCIBusId", hipErrorUnknown);
  ASSERT_OK_AND_ASSIGN(const hal::Listing listing, List());
  EXPECT_THAT(listing.devices, SizeIs(1));
  EXPECT_THAT(listing.unreadable, ElementsAre(HasSubstr("GPU 0: HIP failed to read"),
                                              HasSubstr("GPU 2: It shares the address")));
}

TEST_F(MockDriverTest, ABrokenRuntimeIsAnErrorButNoCardIsNot) {
  mock::Install({});
  mock::FailNext("hipGetDeviceCount", hipErrorUnknown);
  EXPECT_EQ(ReasonOf(List().status()), reason::kDriverError.name);
  ASSERT_OK_AND_ASSIGN(const hal::Listing listing, List());
  EXPECT_NE(listing.absence, "");
}

TEST_F(MockDriverTest, ErrorsKeepTheirCodeAndLeakNothing) {
  struct Case {
    const char* function;
    hipError_t error;
    Reason reason;
  };
  for (const Case& test : std::vector<Case>{
           {"hipModuleLoadData", hipErrorNoBinaryForGpu, reason::kNoKernels},
           {"hipModuleGetFunction", hipErrorNotFound, reason::kDriverError},
           {"hipExtStreamCreateWithCUMask", hipErrorInvalidValue, reason::kDriverError},
           {"hipHostMalloc", hipErrorOutOfMemory, reason::kDeviceOutOfMemory},
           {"hipHostGetDevicePointer", hipErrorInvalidValue, reason::kDriverError},
           {"hipMalloc", hipErrorOutOfMemory, reason::kDeviceOutOfMemory},
           {"hipEventCreateWithFlags", hipErrorOutOfMemory, reason::kDeviceOutOfMemory},
           {"hipMemcpyAsync", hipErrorInvalidValue, reason::kDriverError},
           {"hipModuleLaunchKernel", hipErrorInvalidConfiguration, reason::kDriverError},
           {"hipModuleLaunchKernel", hipErrorLaunchFailure, reason::kDeviceLost},
           {"hipEventSynchronize", hipErrorECCNotCorrectable, reason::kDeviceLost},
           {"hipEventElapsedTime", hipErrorNotReady, reason::kDriverError},
           {"hipStreamSynchronize", hipErrorIllegalAddress, reason::kDeviceLost},
           {"hipStreamSynchronize", hipErrorUnknown, reason::kDeviceLost},
       }) {
    SCOPED_TRACE(test.function);
    mock::Install({{.target = "gfx90a"}});
    mock::FailNext(test.function, test.error);
    const absl::Status status = RunOn({0});
    EXPECT_EQ(ReasonOf(status), test.reason.name);
    EXPECT_EQ(DetailsOf(status)["vendor_code"], std::to_string(test.error));
    EXPECT_EQ(mock::LiveObjects(), 0U);
  }
}

// Shows that a pass in waves of 64 says something that a pass in waves of 32 does not.
TEST_F(MockDriverTest, PlantedAssumptionsOf32LanesAreCaught) {
  for (const emulator::Fault fault :
       {emulator::Fault::kBallotOf32, emulator::Fault::kShuffleOf32}) {
    mock::Install({{.target = "gfx1030"}});
    mock::Plant(fault);
    EXPECT_OK(RunOn({0}));
    mock::Install({{.target = "gfx90a"}});
    EXPECT_OK(RunOn({0}));
    mock::Plant(fault);
    // Less than a tile, since wrong sums would have a whole one's hits listed out of bounds.
    EXPECT_THAT(std::string(RunOn({0}, kId, 150).message()), HasSubstr("counted"));
  }
}

}  // namespace
}  // namespace devbroker::hip

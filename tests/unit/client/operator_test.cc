// The reports of `usage` and `doctor`, and completion.

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "client/cli/command_line.h"
#include "client/cli/operator/completion.h"
#include "client/cli/operator/diagnosis.h"
#include "client/cli/operator/socket_diagnosis.h"
#include "client/cli/operator/usage_report.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/unit/client/scratch_folder.h"

namespace devbroker::cli {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using Others = Completion::Others;

v1::Usage Used(const std::string& owner, const std::string& device, v1::DeviceType type,
               double hours) {
  v1::Usage usage;
  usage.set_owner(owner);
  usage.set_device(device);
  usage.set_type(type);
  usage.set_device_hours(hours);
  return usage;
}

TEST(UsageTest, KeepsTypesApartAndPutsTheMostGpuHoursFirst) {
  std::vector<v1::Usage> usage = {Used("ada", "gpu0", v1::DEVICE_TYPE_GPU, 0.001),
                                  Used("ada", "host", v1::DEVICE_TYPE_CPU, 90),
                                  Used("bo\x1b", "gpu0", v1::DEVICE_TYPE_GPU, 1.5),
                                  Used("bo\x1b", "gpu1", v1::DEVICE_TYPE_GPU, 2)};
  EXPECT_EQ(UsageText({}, usage, false),
            "Device-hours from the first record to now\n\n"
            "OWNER    GPU HOURS  CPU HOURS\n"
            "bo\\x1b   3.50       0.00\n"
            "ada      <0.01      90.00\n"
            "(total)  3.50       90.00\n");
  EXPECT_THAT(UsageText({}, usage, true), HasSubstr("bo\\x1b  gpu1    gpu   2.00\n"));
  usage.push_back(Used("cy", "fpga", v1::DEVICE_TYPE_ACCELERATOR, 4));
  EXPECT_THAT(UsageText({}, usage, false), HasSubstr("cy       0.00       0.00       4.00\n"));
  EXPECT_THAT(UsageJson({}, usage).Line(),
              HasSubstr(R"("total": {"gpu_hours": 3.501, "cpu_hours": 90, "other_hours": 4})"));
  EXPECT_EQ(UsageText({}, {}, true), "No device-hours from the first record to now.\n");
}

auto Says(Level level, const std::string& subject, const std::string& message,
          const std::string& remedy = "") {
  return AllOf(Field(&Finding::level, level), Field(&Finding::subject, subject),
               Field(&Finding::message, HasSubstr(message)),
               Field(&Finding::remedy, HasSubstr(remedy)));
}

class DiagnosisTest : public ::testing::Test {
 protected:
  DiagnosisTest() {
    cuda_.set_name("cuda");
    cuda_.set_state(v1::DRIVER_STATE_ABSENT);
    cuda_.set_reason("libcuda.so.1 is missing");
    device_.set_id("d");
    device_.set_state(v1::DEVICE_STATE_READY);
    device_.set_has_kernels(true);
  }

  Findings Judge(const std::vector<PciCard>& cards = {}) {
    return JudgeInventory(inventory_, cards);
  }

  const PciCard card_{"0000:3b:00.0", "cuda", "nvidia"};
  v1::ListDevicesResponse inventory_;
  v1::Driver& cuda_ = *inventory_.add_drivers();
  v1::Device& device_ = *inventory_.add_devices();
};

TEST_F(DiagnosisTest, AnAbsentDriverIsAFaultOnlyBesideItsVendorsCard) {
  EXPECT_THAT(Judge(),
              ElementsAre(Says(Level::kOk, "cuda", "absent"), Says(Level::kOk, "d", "ready")));
  EXPECT_THAT(Judge({card_, card_}),
              ElementsAre(Says(Level::kFault, "cuda", "2 NVIDIA GPUs", "/dev/nvidia*"),
                          Says(Level::kOk, "d", "ready")));
  EXPECT_THAT(
      Judge({{"0000:3b:00.0", "cuda", "nouveau"}}),
      Contains(Says(Level::kFault, "cuda", "kernel driver nouveau", "nvidia kernel module")));
  EXPECT_THAT(Judge({{"0000:03:00.0", "hip", "amdgpu"}}),
              IsSupersetOf({Says(Level::kOk, "cuda", "absent"),
                            Says(Level::kFault, "hip", "no such driver", "devbroker-driver-hip")}));
}

TEST_F(DiagnosisTest, ACardIsNoFaultIfAnotherDriverServesItOrTheDaemonSimulates) {
  device_.set_pci_address("0000:3B:00.0");
  EXPECT_THAT(Judge({card_}), Contains(Says(Level::kWarning, "cuda", "another driver")));
  device_.set_simulated(true);
  EXPECT_THAT(Judge({card_}),
              ElementsAre(Says(Level::kOk, "cuda", "absent"), Says(Level::kOk, "d", "simulated")));
}

TEST_F(DiagnosisTest, FailedDriversAndUnreadableCardsAreFaults) {
  cuda_.set_state(v1::DRIVER_STATE_FAILED);
  cuda_.add_unreadable("card 1 has fallen off the bus");
  EXPECT_THAT(Judge({card_}), IsSupersetOf({Says(Level::kFault, "cuda", "libcuda", "rescan"),
                                            Says(Level::kFault, "cuda", "fallen off", "dmesg")}));
}

TEST_F(DiagnosisTest, JudgesEachStateOfADevice) {
  device_.set_has_kernels(false);
  EXPECT_THAT(Judge(), Contains(Says(Level::kWarning, "d", "no kernels", "Build")));
  device_.set_state(v1::DEVICE_STATE_RECOVERING);
  EXPECT_THAT(Judge(), Contains(Says(Level::kWarning, "d", "recovering", "log")));
  device_.set_state(v1::DEVICE_STATE_QUARANTINED);
  device_.set_state_reason("3 faults");
  EXPECT_THAT(Judge(), Contains(Says(Level::kFault, "d", "3 faults", "probe")));
}

TEST_F(DiagnosisTest, JudgesEachStateOfMps) {
  device_.set_mps_reason("why");
  for (const auto& [state, level] :
       {std::pair(v1::MPS_STATE_ON, Level::kOk), std::pair(v1::MPS_STATE_OFF, Level::kNote),
        std::pair(v1::MPS_STATE_TURNING_ON, Level::kWarning),
        std::pair(v1::MPS_STATE_FAILED, Level::kFault)}) {
    device_.set_mps(state);
    EXPECT_THAT(Judge().back(), AllOf(Field(&Finding::topic, "mps"), Says(level, "d", "why")));
  }
}

TEST_F(DiagnosisTest, WithNoDaemonOnlyTheKernelsDriverIsJudged) {
  EXPECT_THAT(JudgeCards({card_, {"0000:00:02.0", "level_zero", ""}}),
              ElementsAre(Says(Level::kNote, "cuda", "1 NVIDIA GPU"),
                          Says(Level::kFault, "level_zero", "no kernel driver", "i915")));
}

TEST(DoctorTest, NamesALeaseThatIsSlowToEnd) {
  v1::Lease lease;
  lease.set_id("lease-1");
  lease.set_state(v1::LEASE_STATE_ENDING);
  lease.mutable_end_time()->set_seconds(1000);
  EXPECT_THAT(JudgeEndings({lease}, absl::FromUnixSeconds(1059)), IsEmpty());
  EXPECT_THAT(JudgeEndings({lease}, absl::FromUnixSeconds(1060)),
              ElementsAre(Says(Level::kWarning, "lease-1", "keeps its units", "revoke lease-1")));
}

TEST(DoctorTest, ComparesVersionsAndRevisions) {
  v1::GetVersionResponse client;
  client.set_version("1.2.0");
  v1::GetVersionResponse daemon = client;
  EXPECT_EQ(JudgeVersion(daemon, client).level, Level::kOk);
  daemon.set_git_revision("abc");
  EXPECT_THAT(JudgeVersion(daemon, client), Says(Level::kWarning, "", "1.2.0 (abc)", "Upgrade"));
}

TEST(DoctorTest, LackOfACgroupIsNoFaultUnlessOneIsNamed) {
  EXPECT_THAT(JudgeCgroup(DelegatedCgroup{"/c", true, true}), Says(Level::kOk, "/c", "delegated"));
  EXPECT_THAT(JudgeCgroup(DelegatedCgroup{"/c", false, true}),
              Says(Level::kNote, "/c", "without cpuset", "Delegate="));
  EXPECT_THAT(JudgeCgroup(absl::NotFoundError("how")), Says(Level::kNote, "", "run", "how"));
  EXPECT_THAT(JudgeCgroup(Error(reason::kBadRequest, "why")), Says(Level::kFault, "", "why"));
}

TEST(DoctorTest, FindsGpusInSysfs) {
  const ScratchFolder folder;
  const auto add = [&](const std::string& address, const char* vendor, const char* kind,
                       const std::string& driver) {
    std::filesystem::create_directory(folder.Path(address));
    folder.Write(address + "/vendor", absl::StrCat(vendor, "\n"));
    folder.Write(address + "/class", absl::StrCat(kind, "\n"));
    if (driver.empty()) return;
    std::filesystem::create_symlink("../../drivers/" + driver, folder.Path(address + "/driver"));
  };
  add("a", "0x10de", "0x030200", "nvidia");
  add("b-audio", "0x10de", "0x040300", "snd_hda_intel");
  add("c-for-a-guest", "0x10de", "0x030000", "vfio-pci");
  add("d", "0x1002", "0x120000", "");
  add("e-npu", "0x8086", "0x120000", "intel_vpu");
  add("f", "0x8086", "0x038000", "xe");
  add("g-console", "0x1a03", "0x030000", "ast");
  std::vector<std::string> found;
  for (const PciCard& card : FindPciCards(folder.Path(""))) {
    found.push_back(absl::StrCat(card.address, " ", card.backend, " ", card.kernel_driver));
  }
  EXPECT_THAT(found, ElementsAre("a cuda nvidia", "d hip ", "f level_zero xe"));
  EXPECT_THAT(FindPciCards(folder.Path("absent")), IsEmpty());
}

TEST(DoctorTest, AMissingSocketGivesWayToABrokenOne) {
  const ScratchFolder folder;
  const std::string missing = folder.Path("missing");
  const std::string file = folder.Write("file", "");
  Findings findings;
  EXPECT_TRUE(absl::IsUnavailable(FindDaemon({missing, file}, findings).status()));
  EXPECT_THAT(findings, ElementsAre(Says(Level::kFault, file, "not a socket")));
}

TEST(DoctorTest, JoinsFindingsThatAreAlike) {
  Findings findings = {{Level::kFault, "driver", "x", "bad\x1b", "Mend it."}};
  for (const char* id : {"a", "b", "c", "d", "e", "f"}) {
    findings.push_back({Level::kOk, "device", id, "ready"});
  }
  EXPECT_EQ(FindingsText(findings),
            "fault    driver   x: bad\\x1b\n"
            "                  -> Mend it.\n"
            "ok       device   a, b, c, d and 2 more: ready\n"
            "\n1 fault, 0 warnings.\n");
}

Completion Completing(const std::string& line) {
  const std::vector<const char*> argv = {"devbroker", "completion", "bash", "--line", line.c_str()};
  const OperatorArguments asked =
      ParseCommandLine(static_cast<int>(argv.size()), argv.data()).value().arguments.ops;
  return Complete(*asked.program, asked.words);
}

std::vector<std::string> Offered(const std::string& line) {
  std::vector<std::string> words;
  for (const Completion::Offer& offer : Completing(line).offers) words.push_back(offer.word);
  return words;
}

TEST(CompletionTest, SplitsAsAShellDoes) {
  EXPECT_THAT(SplitCommandLine(R"( a  'b c'd "e\"" f\ g '' "h )"),
              ElementsAre("a", "b cd", "e\"", "f g", "", "h "));
  EXPECT_THAT(SplitCommandLine("a \\\n b "), ElementsAre("a", "b", ""));
}

TEST(CompletionTest, OffersCommandsFlagsAndChoicesFromTheGrammar) {
  EXPECT_THAT(Offered("d --server top "), IsSupersetOf({"lease", "top", "completion"}));
  EXPECT_THAT(Offered("d device "), ElementsAre("cordon", "uncordon", "drain", "rescan"));
  EXPECT_THAT(Offered("d top --"),
              ElementsAre("--help", "--once", "--interval", "--server", "--token-file", "--tls-ca",
                          "--tls-cert", "--tls-key", "--json", "--version"));
  EXPECT_THAT(Offered("d select --fallback --placement "), ElementsAre("pack", "spread"));
  EXPECT_THAT(Offered("d check --layout=s"), ElementsAre("separate", "shared", "fused"));
  EXPECT_THAT(Offered("d completion "), ElementsAre("bash", "zsh", "fish"));
  EXPECT_THAT(Offered("d select --units "), IsEmpty());
  EXPECT_THAT(Offered("d nonsense "), IsEmpty());
  EXPECT_THAT(Offered("d run -- python --"), Not(Contains("--json")));
}

TEST(CompletionTest, KnowsWhatOnlyTheShellOrTheDaemonCanOffer) {
  for (const auto& [line, others] :
       std::vector<std::pair<std::string, Others>>{{"d lease release ", Others::kLeases},
                                                   {"d lease release a ", Others::kNone},
                                                   {"d sync --lease=", Others::kLeases},
                                                   {"d device drain --force ", Others::kDevices},
                                                   {"d nonzero a --device ", Others::kDevices},
                                                   {"d nonzero --key k ", Others::kFiles},
                                                   {"d nonzero - -o ", Others::kFiles},
                                                   {"d run --units 1 -- ", Others::kPrograms},
                                                   {"d run -- cat --lease ", Others::kFiles}}) {
    EXPECT_EQ(Completing(line).others, others) << line;
  }
  EXPECT_EQ(Completing("d --server a:1 sync ").server, "a:1");
  EXPECT_EQ(Completing("d sync --server=/b ").server, "/b");
}

}  // namespace
}  // namespace devbroker::cli

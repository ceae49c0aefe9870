// Roles, rules, the throttle and tokens, with a clock that the test moves.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "server/access/access_policy.h"
#include "server/access/rules.h"
#include "server/access/throttle.h"
#include "server/access/tokens.h"
#include "tests/unit/server/lessor_fixture.h"

namespace devbroker::server {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Visitor Local(const std::string& name) {
  return AccessPolicy().VisitorFor(Person{.name = name, .runs_daemon = name == "root"});
}

TEST(RulesTest, ACallWithNoRuleIsDeniedEvenToAnAdmin) {
  EXPECT_TRUE(Authorize(Local("root"), "RevokeLease").ok());
  EXPECT_EQ(ReasonOf(Authorize(Local("root"), "FormatDisk").status()), "NOT_ALLOWED");
}

TEST(AccessPolicyTest, TheHighestGrantCountsEvenIfItIsBelowTheDefault) {
  const Party ada{.name = "ada"};
  const Party staff{.group = 50};
  const AccessPolicy policy{.roles = {{ada, Role::kViewer}, {staff, Role::kAdmin}},
                            .priorities = {{ada, -5}}};
  EXPECT_EQ(policy.VisitorFor(Person{.name = "ada"}).role, Role::kViewer);
  EXPECT_EQ(policy.VisitorFor(Person{.name = "ada"}).max_priority, -5);
  EXPECT_EQ(policy.VisitorFor(Person{.name = "ada", .groups = {50}}).role, Role::kAdmin);
  EXPECT_EQ(policy.VisitorFor(Person{.name = "bo"}).role, Role::kUser);
}

TEST(AccessPolicyTest, ACallerWithNoCredentialIsNeverAnAdmin) {
  const AccessPolicy policy{.roles = {{Party{.name = "anonymous"}, Role::kAdmin}}};
  EXPECT_EQ(policy.VisitorFor(Person{"anonymous", Credential::kNone}).role, Role::kUser);
}

class ThrottleTest : public ::testing::Test {
 protected:
  // Empty if the call is let in.
  std::string Refusal(const std::string& account = "ada") {
    return std::string(throttle_.Enter({account}, /*large=*/false).status().message());
  }

  ManualClock clock_;
  Throttle throttle_{clock_, {.per_second = 10, .open = 2, .large = 1}};
};

TEST_F(ThrottleTest, AllowsOneSecondsCallsAtOnceHoweverLongItWasIdle) {
  clock_.Advance(absl::Hours(1));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Refusal(), "");
  EXPECT_THAT(Refusal(), HasSubstr("10 calls a second"));
  EXPECT_EQ(Refusal("bo"), "");
  clock_.Advance(absl::Milliseconds(101));
  EXPECT_EQ(Refusal(), "");
  EXPECT_NE(Refusal(), "");
}

TEST_F(ThrottleTest, CountsOpenCallsWhileOtherAccountsComeAndGo) {
  Throttle::Pass large = throttle_.Enter({"ada"}, /*large=*/true).value();
  EXPECT_FALSE(throttle_.Enter({"ada"}, /*large=*/true).ok());
  const Throttle::Pass small = throttle_.Enter({"ada"}, /*large=*/false).value();
  for (int i = 0; i < 1000; ++i) {
    clock_.Advance(absl::Seconds(1));
    ASSERT_EQ(Refusal(std::to_string(i)), "");
  }
  EXPECT_THAT(Refusal(), HasSubstr("limits.open_calls"));
  large.reset();
  EXPECT_TRUE(throttle_.Enter({"ada"}, /*large=*/true).ok());
}

TEST_F(ThrottleTest, CostlyCallsArePaidOffAtAQuarterOfACore) {
  throttle_.Charge({"ada"}, absl::Milliseconds(500));
  clock_.Advance(absl::Milliseconds(990));
  EXPECT_THAT(Refusal(), HasSubstr("25% of one core"));
  clock_.Advance(absl::Milliseconds(10));
  EXPECT_EQ(Refusal(), "");
}

class TokensTest : public LessorTest {
 protected:
  TokensTest() {
    tokens_.OnWithdrawal([this](const std::string& id) { withdrawn_.push_back(id); });
  }

  Tokens::Issued Issue(const Visitor& maker, const TokenRecord& wanted) {
    const Answer<Tokens::Issued> issued(*disk_);
    tokens_.Issue(maker, wanted, issued.callback());
    return issued.Get().value();
  }
  bool IsValid(const Tokens::Issued& issued) { return tokens_.Verify(issued.secret).ok(); }
  absl::Time In(int seconds) { return clock_.WallNow() + absl::Seconds(seconds); }

  Tokens tokens_{disk_->store(), *lessor_, clock_, {}};
  std::vector<std::string> withdrawn_;
};

TEST_F(TokensTest, OneExpiresByTheWallClockEvenIfItsTimerIsLateOrEarly) {
  const Tokens::Issued issued = Issue(Local("ann"), {.expire_time = In(60)});
  clock_.JumpWall(absl::Seconds(-30));
  Pass(89);
  EXPECT_TRUE(IsValid(issued));
  EXPECT_THAT(withdrawn_, IsEmpty());
  clock_.Skip(absl::Seconds(1));
  EXPECT_FALSE(IsValid(issued));
  Pass(0);
  EXPECT_THAT(withdrawn_, ElementsAre(issued.token.id));
}

TEST_F(TokensTest, OneThatIsMadeWithAnotherDoesNotOutliveIt) {
  const Tokens::Issued parent = Issue(Local("root"), {.role = Role::kAdmin, .expire_time = In(60)});
  const Tokens::Issued child = Issue(AccessPolicy().VisitorFor(parent.token), {.owner = "bo"});
  EXPECT_EQ(child.token.expire_time, In(60));
}

TEST_F(TokensTest, ALeasesTokenEndsWhenTheLeaseExpires) {
  const Tokens::Issued issued = Issue(Local("ann"), {.lease_id = Acquire(1).id});
  Pass(29);
  EXPECT_TRUE(IsValid(issued));
  Pass(2);
  EXPECT_FALSE(IsValid(issued));
  EXPECT_THAT(tokens_.List(Local("root"), "", 10), IsEmpty());
}

}  // namespace
}  // namespace devbroker::server

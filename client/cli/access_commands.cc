#include "client/cli/access_commands.h"

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/flag_values.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/words.h"

namespace devbroker::cli {
namespace {

constexpr uint32_t kDefaultActions = 20;

std::string ExpiryOf(const v1::Token& token) {
  if (token.has_expire_time()) return FormatTime(token.expire_time());
  return token.lease_id().empty() ? "never" : "with its lease";
}

absl::Status RunWhoAmI(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const v1::Caller caller, client.WhoAmI());
  if (arguments.json) return console.Print(Json::Of(caller).Text());
  Table table;
  table.AddField("name", caller.name());
  table.AddField("role", Word(caller.role()));
  table.AddField("credential",
                 caller.token_id().empty() ? Word(caller.credential()) : caller.token_id());
  table.AddField("only for", caller.lease_id());
  if (caller.role() == v1::ROLE_USER && caller.lease_id().empty()) {
    table.AddField("priority", absl::StrCat("up to ", caller.max_priority()));
  }
  return console.Print(table.Text());
}

absl::Status RunTokenCreate(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const v1::CreateTokenResponse made, client.CreateToken(arguments.token));
  const v1::Token& token = made.token();
  if (arguments.json) {
    return console.Print(Json::Of(token).Set("secret", Json::String(made.secret())).Text());
  }
  Console::Note(
      absl::StrCat("Made ", token.id(), " for ", Quote(token.owner()), ", as ", Word(token.role()),
                   token.lease_id().empty() ? "" : " of " + token.lease_id(),
                   ". It expires: ", ExpiryOf(token), ". Its secret is shown only this once.\n"));
  return console.Print(made.secret() + "\n");
}

absl::Status RunTokenList(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const std::vector<v1::Token> tokens, client.Tokens());
  if (arguments.json)
    return console.Print(Json::Object().Set("tokens", Json::ArrayOf(tokens)).Text());
  if (tokens.empty()) return console.Print("No tokens.\n");
  Table table;
  table.Add({"ID", "OWNER", "ROLE", "LEASE", "EXPIRES", "MADE BY", "DESCRIPTION"});
  for (const v1::Token& token : tokens) {
    table.Add({token.id(), token.owner(), Word(token.role()), token.lease_id(), ExpiryOf(token),
               token.creator(), token.description()});
  }
  return console.Print(table.Text());
}

absl::Status RunTokenRevoke(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const std::vector<std::string> ids, client.RevokeToken(arguments.token_id));
  if (!arguments.json)
    return console.Print(absl::StrCat("Revoked ", absl::StrJoin(ids, ", "), ".\n"));
  Json revoked = Json::Array();
  for (const std::string& id : ids) revoked.Add(Json::String(id));
  return console.Print(Json::Object().Set("revoked_ids", revoked).Text());
}

absl::Status RunAudit(const Arguments& arguments, Console& console) {
  ASSIGN_OR_RETURN(const Client client, Connect(arguments));
  ASSIGN_OR_RETURN(const std::vector<v1::AdminAction> actions,
                   client.AdminActions(arguments.limit.value_or(kDefaultActions)));
  if (arguments.json)
    return console.Print(Json::Object().Set("actions", Json::ArrayOf(actions)).Text());
  if (actions.empty()) return console.Print("No admin has done anything yet.\n");
  Table table;
  table.Add({"TIME", "ADMIN", "CREDENTIAL", "ACTION", "TARGET", "DETAIL"});
  for (const v1::AdminAction& action : actions) {
    table.Add({FormatTime(action.time()), action.admin(),
               action.token_id().empty() ? Word(action.credential()) : action.token_id(),
               action.action(), action.target(), action.detail()});
  }
  return console.Print(table.Text());
}

void AddToken(CommandSyntax program, Arguments& arguments) {
  const CommandSyntax token = program.AddCommand(
      "token", "Make and revoke tokens, for remote callers and containers", nullptr,
      {"token create --ttl 30d > laptop.token", "token list", "token revoke ID"});
  const CommandSyntax create =
      token.AddCommand("create", "Make a token, and print its secret", RunTokenCreate,
                       {"token create --ttl 30d --description laptop > laptop.token",
                        "token create --owner grafana --role viewer", "token create --lease ID"},
                       "Only the secret goes to standard output. The daemon keeps just its hash.");
  TokenOptions& options = arguments.token;
  const Flag owner = create.Value("--owner", "NAME", "Whom it stands for, if not you (for admins)",
                                  options.owner, ParseText);
  const Flag role = create.Value("--role", "ROLE", "viewer, user (the default) or admin",
                                 options.role, ParseEnum<v1::Role>);
  create.Value("--lease", "ID", "Make it good for this lease alone", options.lease_id, ParseText)
      .Excludes(owner)
      .Excludes(role);
  create.Value("--ttl", "DURATION", "When it expires (default: never)", options.ttl,
               [](const std::string& text) { return ParseDuration(text); });
  create.Value("--description", "TEXT", "What it is for", options.description, ParseText);
  token.AddCommand("list", "List your tokens, or as an admin everyone's", RunTokenList,
                   {"token list"});
  token
      .AddCommand("revoke", "Revoke a token, and those that were made with it", RunTokenRevoke,
                  {"token revoke ID"}, "Its open calls end. Its owner's leases stay.")
      .Value("ID", "", "The token, as 'devbroker token list' shows it", arguments.token_id,
             ParseText)
      .Required();
}

void Export(const char* variable, const std::string& file) {
  std::error_code error;  // The program may change its directory.
  const std::filesystem::path whole = std::filesystem::absolute(file, error);
  if (!file.empty()) setenv(variable, error ? file.c_str() : whole.c_str(), /*replace=*/1);
}

}  // namespace

void AddConnectionFlags(CommandSyntax program, Arguments& arguments) {
  Credentials& credentials = arguments.credentials;
  program.Value("--server", "ADDRESS", "The daemon: unix:PATH or HOST:PORT", arguments.server,
                ParseText);
  program.Value("--token-file", "FILE", "Call with the token in this file", credentials.token_file,
                ParseText);
  program.Value("--tls-ca", "FILE", "Trust the daemon if this CA signed its certificate",
                credentials.ca_file, ParseText);
  program.Value("--tls-cert", "FILE", "Call with this client certificate",
                credentials.certificate_file, ParseText);
  program.Value("--tls-key", "FILE", "Its private key", credentials.key_file, ParseText);
}

void AddAccessCommands(CommandSyntax program, Arguments& arguments) {
  program.AddCommand("whoami", "Show who the daemon takes you for, and your role", RunWhoAmI,
                     {"whoami"});
  AddToken(program, arguments);
  program
      .AddCommand("audit", "List what admins have done, newest first (for admins)", RunAudit,
                  {"audit --limit 100"})
      .Value("--limit", "N", absl::StrCat("At most N (default: ", kDefaultActions, ")"),
             arguments.limit, ParseCount);
}

void ExportCredentials(const Credentials& credentials) {
  if (!credentials.token_file.empty()) unsetenv("DEVBROKER_TOKEN");
  Export("DEVBROKER_TOKEN_FILE", credentials.token_file);
  Export("DEVBROKER_TLS_CA", credentials.ca_file);
  Export("DEVBROKER_TLS_CERT", credentials.certificate_file);
  Export("DEVBROKER_TLS_KEY", credentials.key_file);
}

}  // namespace devbroker::cli

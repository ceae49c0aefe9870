// Credentials, tokens and the record of admins' actions, on the command line.

#ifndef DEVBROKER_CLIENT_CLI_ACCESS_COMMANDS_H_
#define DEVBROKER_CLIENT_CLI_ACCESS_COMMANDS_H_

#include <array>
#include <string_view>

#include "client/cli/commands.h"
#include "client/cli/grammar.h"

namespace devbroker::cli {

// The program's flags that say where the daemon is, and who is calling. Each takes a value.
inline constexpr std::array<std::string_view, 5> kConnectionFlags = {
    "--server", "--token-file", "--tls-ca", "--tls-cert", "--tls-key"};

// These declare flags and commands that write to `arguments`.
void AddConnectionFlags(CommandSyntax program, Arguments& arguments);
// `whoami`, `token` and `audit`.
void AddAccessCommands(CommandSyntax program, Arguments& arguments);

// Puts the flags' files in their variables, where the library finds them, also in a program that
// `run` starts. Call it before any thread starts.
void ExportCredentials(const Credentials& credentials);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_ACCESS_COMMANDS_H_

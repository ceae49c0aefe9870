#ifndef DEVBROKER_CLIENT_CLI_TABLE_H_
#define DEVBROKER_CLIENT_CLI_TABLE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace devbroker::cli {

// Rows of text in aligned columns. A heading is a row like any other.
class Table {
 public:
  // Each cell is made Printable(), and an empty one shows as "-", so that columns can be counted.
  void Add(std::vector<std::string> cells);

  // Adds the row `name`, `value`, unless the value is empty.
  void AddField(std::string name, std::string value);

  // One line a row, starting with `indent`. Columns are two spaces apart.
  std::string Text(absl::string_view indent = "") const;

  // Text() of the rows since the last Flush(), for a table that is printed as it grows. A column
  // never gets narrower.
  std::string Flush();

 private:
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_TABLE_H_
